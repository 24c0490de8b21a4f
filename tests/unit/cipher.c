/* cipher.c - only the holder of the secret gets through the handshake, or reads what follows */
#include "unit.h"

#include "link/cipher.h"

static const unsigned char secret[SECRET_SIZE] = "the pool's secret";
static const unsigned char guess[SECRET_SIZE] = "a stranger's guess";

struct pair {
    struct cipher *dialer, *listener;
    struct buf up, down, plain;
};

static int setup(void **state)
{
    struct pair *pair = *state = xcalloc(1, sizeof(*pair));

    pair->dialer = cipher_create(secret, CIPHER_DIALER);
    pair->listener = cipher_create(secret, CIPHER_LISTENER);
    return cipher_handshake(pair->dialer, &pair->down, &pair->up);
}

static int teardown(void **state)
{
    struct pair *pair = *state;

    cipher_destroy(pair->dialer);
    cipher_destroy(pair->listener);
    buf_clear(&pair->up);
    buf_clear(&pair->down);
    buf_clear(&pair->plain);
    free(pair);
    return 0;
}

static void shake_hands(struct pair *pair)
{
    assert_int_equal(cipher_handshake(pair->listener, &pair->up, &pair->down), 0);
    assert_int_equal(cipher_handshake(pair->dialer, &pair->down, &pair->up), 1);
    assert_int_equal(cipher_handshake(pair->listener, &pair->up, &pair->down), 1);
}

static void text_is_hidden_and_opens_once(void **state)
{
    struct pair *pair = *state;

    shake_hands(pair);
    cipher_seal(pair->dialer, "private", 8, &pair->up);
    assert_null(memmem(pair->up.data, pair->up.size, "private", 7));
    assert_int_equal(cipher_open(pair->dialer, pair->up.data, pair->up.size, &pair->down), -1);
    assert_int_equal(cipher_open(pair->listener, pair->up.data, pair->up.size, &pair->plain), 0);
    assert_string_equal(pair->plain.data, "private");
    assert_int_equal(cipher_open(pair->listener, pair->up.data, pair->up.size, &pair->plain), -1);
}

static void any_altered_byte_is_noticed(void **state)
{
    struct pair *pair = *state;

    shake_hands(pair);
    cipher_seal(pair->listener, "private", 8, &pair->down);
    for (size_t i = 0; i < pair->down.size; i++) {
        pair->down.data[i] ^= 1;
        assert_int_equal(cipher_open(pair->dialer, pair->down.data, pair->down.size, &pair->plain),
                         -1);
        pair->down.data[i] ^= 1;
    }
    assert_int_equal(cipher_open(pair->dialer, pair->down.data, pair->down.size, &pair->plain), 0);
}

static void a_wrong_secret_gets_no_answer(void **state)
{
    struct pair *pair = *state;

    cipher_destroy(pair->listener);
    pair->listener = cipher_create(guess, CIPHER_LISTENER);
    assert_int_equal(cipher_handshake(pair->listener, &pair->up, &pair->down), -1);
    assert_int_equal(pair->down.size, 0);
}

static void a_dialer_does_not_trust_a_false_listener(void **state)
{
    struct pair *pair = *state;

    memset(buf_extend(&pair->down, 200), 'x', 200);
    assert_int_equal(cipher_handshake(pair->dialer, &pair->down, &pair->up), -1);
}

static void a_recorded_handshake_does_not_work_again(void **state)
{
    struct pair *pair = *state;
    struct buf recording = {0};

    buf_append(&recording, pair->up.data, pair->up.size);
    cipher_handshake(pair->listener, &pair->up, &pair->down);
    assert_int_equal(cipher_handshake(pair->dialer, &pair->down, &pair->up), 1);
    buf_append(&recording, pair->up.data, pair->up.size);

    cipher_destroy(pair->listener);
    pair->listener = cipher_create(secret, CIPHER_LISTENER);
    assert_int_equal(cipher_handshake(pair->listener, &recording, &pair->down), -1);
    buf_clear(&recording);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(text_is_hidden_and_opens_once, setup, teardown),
        cmocka_unit_test_setup_teardown(any_altered_byte_is_noticed, setup, teardown),
        cmocka_unit_test_setup_teardown(a_wrong_secret_gets_no_answer, setup, teardown),
        cmocka_unit_test_setup_teardown(a_dialer_does_not_trust_a_false_listener, setup, teardown),
        cmocka_unit_test_setup_teardown(a_recorded_handshake_does_not_work_again, setup, teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
