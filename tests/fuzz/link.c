/* link.c - a link gives the same messages and the same end, however its bytes are cut up */
#include "link/link.h"
#include "fuzz.h"
#include "message_seeds.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

struct trial {
    struct loop *loop;
    struct watch *writer;
    int peer;
    struct bytes unsent;
    size_t piece;
    bool closed;
    struct buf heard;
};

static void on_message(void *arg, const struct message *message)
{
    struct trial *trial = arg;

    REQUIRE(!trial->closed);
    message_encode(message, &trial->heard);
}

static void on_closed(void *arg, const char *problem)
{
    struct trial *trial = arg;

    REQUIRE(!trial->closed && (!problem || *problem));
    trial->closed = true;
    buf_printf(&trial->heard, "closed: %s", problem ? problem : "");
    loop_quit(trial->loop);
}

static struct link *open_link(struct trial *trial)
{
    static const struct link_handler handler = {.message = on_message, .closed = on_closed};
    int ends[2];

    trial->loop = loop_create(&(struct error){0});
    REQUIRE(trial->loop && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    trial->peer = ends[1];
    return link_create(trial->loop, ends[0], ends[0], NULL, &handler, trial);
}

static void close_link(struct trial *trial, struct link *link)
{
    watch_destroy(trial->writer);
    link_destroy(link);
    loop_destroy(trial->loop);
    close(trial->peer);
}

/* What a real link says, after some noise of a login. */
static void seed_with(const struct message *message)
{
    struct trial trial = {0};
    struct link *link = open_link(&trial);
    struct buf said = {0};

    buf_printf(&said, "Welcome\n");
    link_send(link, message);
    link_send(link, message);
    REQUIRE(buf_read(&said, trial.peer, 65536) > 0);
    fuzz_seed(said.data, said.size);
    buf_clear(&said);
    close_link(&trial, link);
}

void fuzz_seeds(void)
{
    each_sample_message(seed_with);
}

/* The link reads once in each turn of the loop, so it sees each piece by itself. */
static void send_piece(void *arg)
{
    struct trial *trial = arg;
    size_t size = MIN(trial->piece, trial->unsent.size);
    ssize_t sent = size ? write(trial->peer, trial->unsent.data, size) : 0;

    if (sent > 0)
        trial->unsent = (struct bytes){trial->unsent.data + sent, trial->unsent.size - sent};
    if (!trial->unsent.size) {
        shutdown(trial->peer, SHUT_WR);
        watch_enable(trial->writer, false);
    }
}

static struct buf hear(const char *data, size_t size, size_t piece)
{
    struct trial trial = {.unsent = {data, size}, .piece = piece};
    struct link *link = open_link(&trial);

    trial.writer = watch_writer(trial.loop, trial.peer, send_piece, &trial);
    watch_enable(trial.writer, true);
    loop_run(trial.loop);
    REQUIRE(trial.closed);
    close_link(&trial, link);
    return trial.heard;
}

void fuzz_one(const char *data, size_t size)
{
    struct buf whole = hear(data, size, size);
    struct buf pieces = hear(data, size, 1 + size % 11 + size / 32);

    REQUIRE(whole.size == pieces.size && memcmp(whole.data, pieces.data, whole.size) == 0);
    buf_clear(&whole);
    buf_clear(&pieces);
}
