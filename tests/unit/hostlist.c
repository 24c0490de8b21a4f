/* hostlist.c - range notation, both ways */
#include "unit.h"

#include "base/hostlist.h"

static char *expand(const char *list, struct error *err)
{
    struct strv names = {0};
    char *joined = hostlist_expand(list, &names, err) == 0 ? strv_join(&names, " ") : NULL;

    strv_clear(&names);
    return joined;
}

static char *fold(const char *words)
{
    struct strv names = {0};

    strv_add_split(&names, words, " ");

    char *folded = hostlist_fold(&names);
    strv_clear(&names);
    return folded;
}

static void ranges_keep_their_padding_and_order(void **state)
{
    struct error err = {0};

    assert_text(expand("r4-[09-10]", &err), "r4-09 r4-10");
    assert_text(expand("n[9-10]", &err), "n9 n10");
    assert_text(expand("g[001-002,007],h5", &err), "g001 g002 g007 h5");
    assert_text(expand("r[1-2]n[1-2].x", &err), "r1n1.x r1n2.x r2n1.x r2n2.x");
}

static void malformed_lists_are_errors(void **state)
{
    static const char *const lists[] = {"",
                                        "a,",
                                        "a,,b",
                                        "n[",
                                        "n[]",
                                        "n[1",
                                        "n1]",
                                        "n[1-]",
                                        "n[a-b]",
                                        "n[3-1]",
                                        "n[1,]",
                                        "n[[1]]",
                                        "a b",
                                        "-oProxyCommand",
                                        "n[99999999999999999999]"};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct error err = {0};
        assert_null(expand(lists[i], &err));
        assert_error(&err, "bad host list");
    }
}

static void huge_ranges_are_refused(void **state)
{
    static const char *const lists[] = {"n[1-999999999]", "a[1-1000]b[1-1000]",
                                        "a[1-60000],b[1-60000]"};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct error err = {0};
        assert_null(expand(lists[i], &err));
        assert_error(&err, "more than 100000 hosts");
    }
}

static void folding_is_undone_by_expanding(void **state)
{
    static const char *const cases[][2] = {
        {"n1", "n1"},
        {"n1 n2 n3 n7 m1", "n[1-3,7],m1"},
        {"a08 a09 a10 a011", "a[08-10,011]"},
        {"n9 n10 n", "n[9-10],n"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_text(fold(cases[i][0]), cases[i][1]);
        assert_text(expand(cases[i][1], &(struct error){0}), cases[i][0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_keep_their_padding_and_order),
        cmocka_unit_test(malformed_lists_are_errors),
        cmocka_unit_test(huge_ranges_are_refused),
        cmocka_unit_test(folding_is_undone_by_expanding),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
