/* A finding in words. One that came through the socket may pair any cause with any limit. */
#include "unit.h"

#include "model/finding.h"

TEST(every_cause_at_every_limit_has_evidence_and_advice)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        for (enum limit_kind limit = 0; limit < LIMIT_KIND_COUNT; limit++) {
            struct finding_words words =
                finding_in_words(&(struct finding){.cause = cause, .gauge_limit = limit});

            assert_string_not_equal(words.evidence, "");
            assert_string_not_equal(words.advice, "");
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cause_at_every_limit_has_evidence_and_advice),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
