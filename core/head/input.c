/* input.c - read our standard input without ever blocking the loop */
#include "head/input.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_SIZE ((size_t)64 << 10)
#define FOREGROUND_POLL_MILLISECONDS 200

/* The thread may be in read(2) until the process exits, so what it uses cannot be freed. There
 * is only one standard input.
 */
static struct {
    int fd;
    atomic_int failure;
    char chunk[CHUNK_SIZE];
} copier;

struct input {
    int fd;
    struct watch *reader;
    input_fn *fn;
    void *arg;
    char chunk[CHUNK_SIZE];
};

/* With SIGTTIN blocked, reading a terminal from the background fails and does not stop us. */
static ssize_t read_patiently(void)
{
    for (;;) {
        ssize_t got = read(STDIN_FILENO, copier.chunk, sizeof(copier.chunk));
        if (got < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        else if (got < 0 && errno == EIO && tcgetpgrp(STDIN_FILENO) > 0)
            poll(NULL, 0, FOREGROUND_POLL_MILLISECONDS);
        else if (got >= 0 || errno != EINTR)
            return got;
    }
}

static void *copier_main(void *arg)
{
    bool is_terminal = isatty(STDIN_FILENO);
    ssize_t got;

    while ((got = read_patiently()) > 0)
        if (fd_write_all(copier.fd, copier.chunk, (size_t)got) < 0)
            break;
    /* nohup leaves a descriptor that cannot be read, and a terminal may hang up. */
    if (got < 0 && errno != EBADF && !is_terminal)
        copier.failure = errno;
    close(copier.fd);
    return NULL;
}

static void readable(void *arg)
{
    struct input *input = arg;
    ssize_t got = read(input->fd, input->chunk, sizeof(input->chunk));

    if (got <= 0) {
        watch_destroy(input->reader);
        input->reader = NULL;
    }
    input->fn(input->arg, (struct bytes){input->chunk, got > 0 ? (size_t)got : 0},
              got > 0 ? 0 : copier.failure);
}

struct input *input_create(struct loop *loop, input_fn *fn, void *arg, struct error *err)
{
    int ends[2] = {-1, -1};
    int failure = pipe2(ends, O_CLOEXEC) < 0 ? errno : 0;
    pthread_t thread = 0;

    copier.fd = ends[1];
    if (failure || (failure = pthread_create(&thread, NULL, copier_main, NULL)) != 0) {
        fd_close(&ends[0]);
        fd_close(&ends[1]);
        (void)error_set(err, "cannot forward standard input: %s", strerror(failure));
        return NULL;
    }
    pthread_detach(thread);

    struct input *input = xcalloc(1, sizeof(*input));
    input->fd = ends[0];
    input->fn = fn;
    input->arg = arg;
    input->reader = watch_reader(loop, input->fd, readable, input);
    return input;
}

void input_destroy(struct input *input)
{
    if (!input)
        return;
    watch_destroy(input->reader);
    close(input->fd);
    free(input);
}

void input_enable(struct input *input, bool enabled)
{
    watch_enable(input->reader, enabled);
}
