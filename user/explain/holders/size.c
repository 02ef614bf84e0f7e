#include "explain/holders/size.h"

#include <math.h>

#include "remote/tensor.h"

#define GRAPH_SHARE  0.3
#define VIEWED_SHARE 0.25

int size_device_place(struct size_devices *devices, uint16_t device)
{
    if (device == HOST_DEVICE)
        return 0;
    for (int place = 1; place < SIZE_DEVICES; place++) {
        devices->devices[place] = devices->devices[place] ?: device;
        if (devices->devices[place] == device)
            return place;
    }
    return -1;
}

void size_add(struct size *sum, const struct size *more, double times)
{
    for (int part = 0; part < SIZE_PART_COUNT; part++)
        sum->of[part] += times * more->of[part];
}

double size_total(const struct size *size, enum size_part part)
{
    double total = 0;

    for (unsigned int place = 0; place < SIZE_DEVICES; place++)
        total += size->of[part + place];
    return total;
}

static enum holding holding_of(const struct size *size, enum holding otherwise)
{
    double bytes = size_total(size, SIZE_BYTES), data = size_total(size, SIZE_DATA);

    if (otherwise == HOLDING_CYCLES)
        return otherwise;
    if (size->of[SIZE_IN_FRAMES] > bytes / 2)
        return HOLDING_FRAMES;
    if (size->of[SIZE_WEIGHTS] > bytes / 2)
        return HOLDING_WEIGHTS;
    if (size->of[SIZE_GRAPH] > GRAPH_SHARE * bytes)
        return HOLDING_GRAPH;
    if (data > bytes / 2 && size->of[SIZE_VIEWED] < VIEWED_SHARE * data)
        return HOLDING_VIEWS;
    return otherwise;
}

void size_give(const struct size *size, const struct size *rate, const struct size_devices *devices,
               struct holder *holder)
{
    char name[sizeof(holder->memory.items->device)];

    holder->bytes = round(size_total(size, SIZE_BYTES));
    holder->bytes_per_second = rate ? size_total(rate, SIZE_BYTES) : NAN;
    holder->holding = holding_of(rate ?: size, holder->holding);
    holder->graph_nodes = size->of[SIZE_NODES] > 0 ? round(size->of[SIZE_NODES]) : NAN;
    holder->graph_bytes = size->of[SIZE_NODES] > 0 ? round(size->of[SIZE_GRAPH]) : NAN;
    holder->weight_bytes = round(size->of[SIZE_WEIGHTS]);
    holder->viewed_bytes = round(size->of[SIZE_VIEWED]);
    for (int place = 0; place < SIZE_DEVICES; place++) {
        struct device_bytes *memory =
            size->of[SIZE_BYTES + place] > 0
                ? holder_memory_on(holder, device_name(name, sizeof(name), devices->devices[place]))
                : NULL;

        if (!memory)
            continue;
        memory->bytes = round(size->of[SIZE_BYTES + place]);
        memory->bytes_per_second = rate ? rate->of[SIZE_BYTES + place] : NAN;
        memory->data_bytes = round(size->of[SIZE_DATA + place]);
    }
}
