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

static void every_name_of_a_range_is_held_to_the_length_limit(void **state)
{
    char *longest = xformat("%0253d[9-10]", 0);
    char *too_long = xformat("%0254d[9-10]", 0);
    struct error err = {0};
    char *names = expand(longest, &err);

    assert_int_equal(strlen(names), 254 + 1 + 255);
    assert_null(expand(too_long, &err));
    assert_error(&err, "longer than 255 bytes");
    free(names);
    free(longest);
    free(too_long);
}

static void a_refused_list_makes_no_name(void **state)
{
    struct strv names = {0};
    struct error err = {0};

    assert_int_equal(hostlist_expand("a[1-100000],b", &names, &err), -1);
    assert_error(&err, "more than 100000 hosts");
    assert_int_equal(names.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_keep_their_padding_and_order),
        cmocka_unit_test(malformed_lists_are_errors),
        cmocka_unit_test(huge_ranges_are_refused),
        cmocka_unit_test(folding_is_undone_by_expanding),
        cmocka_unit_test(every_name_of_a_range_is_held_to_the_length_limit),
        cmocka_unit_test(a_refused_list_makes_no_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
