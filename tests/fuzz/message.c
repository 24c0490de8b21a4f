/* message.c - decoding a message and encoding it again gives the same bytes */
#include "fuzz.h"
#include "message_seeds.h"

static void seed_with(const struct message *message)
{
    struct buf bytes = {0};

    message_encode(message, &bytes);
    fuzz_seed(bytes.data, bytes.size);
    buf_clear(&bytes);
}

void fuzz_seeds(void)
{
    each_sample_message(seed_with);
}

/* A true boolean may come as any 32-bit number but 0, and always leaves as 1. */
static void require_same_but_for_booleans(const char *data, const struct buf *encoded)
{
    for (size_t i = 0; i < encoded->size; i++) {
        size_t start = i < 3 ? 0 : i - 3;
        size_t end = i + 4 < encoded->size ? i + 4 : encoded->size;
        REQUIRE(data[i] == encoded->data[i]
                || memmem(encoded->data + start, end - start, "\0\0\0\1", 4));
    }
}

static void require_round_trip(const struct message *message, const char *data, size_t size)
{
    struct message *copy = message_copy(message);
    struct buf encoded = {0};
    struct buf again = {0};

    message_encode(message, &encoded);
    message_encode(copy, &again);
    REQUIRE(encoded.size == size && again.size == size);
    require_same_but_for_booleans(data, &encoded);
    REQUIRE(memcmp(encoded.data, again.data, size) == 0);
    message_destroy(copy);
    buf_clear(&encoded);
    buf_clear(&again);
}

void fuzz_one(const char *data, size_t size)
{
    struct message message;
    struct wire reader;

    if (message_decode(&message, (struct bytes){data, size}, &reader) == 0) {
        require_round_trip(&message, data, size);
        wire_release(&reader);
        REQUIRE(message_decode(&message, (struct bytes){data, size - 1}, &reader) < 0);
    }
    wire_release(&reader);
}
