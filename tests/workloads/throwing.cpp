// Allocates, throws and leaks in each step, and checks each step's result, until standard input
// closes. One of the exceptions comes out of operator new itself.
#include <cstdio>
#include <new>
#include <numeric>
#include <poll.h>
#include <stdexcept>
#include <string>
#include <vector>

namespace training
{

struct Journal {
    std::vector<std::vector<long>> entries;

    __attribute__((noinline)) void record(long step)
    {
        std::vector<long> entry(512, step); // site: record
        entries.push_back(std::move(entry));
    }
};

} // namespace training

static char *volatile impossible;
static volatile size_t too_much = 1ULL << 62;

static long sum_by_exception(long count)
{
    try {
        impossible = new char[too_much];
    } catch (const std::bad_alloc &) {
        try {
            std::vector<long> numbers(static_cast<size_t>(count));
            std::iota(numbers.begin(), numbers.end(), 1);
            throw std::runtime_error(
                std::to_string(std::accumulate(numbers.begin(), numbers.end(), 0L)));
        } catch (const std::runtime_error &error) {
            return std::stol(error.what());
        }
    }
    return -1;
}

int main()
{
    training::Journal journal;
    pollfd input = {0, POLLIN, 0};
    long step = 0;

    puts("ready");
    fflush(stdout);
    for (; poll(&input, 1, 5) == 0; step++) {
        for (long count = 1; count <= 5; count++)
            if (sum_by_exception(count) != count * (count + 1) / 2)
                return 1;
        journal.record(step);
    }
    for (long i = 0; i < step; i++)
        if (journal.entries[static_cast<size_t>(i)] != std::vector<long>(512, i))
            return 1;
    puts("correct");
    return 0;
}
