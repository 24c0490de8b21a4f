/* spawn.c - start a program in a session of its own
 *
 * posix_spawn cannot set affinity, limits or a death signal, and fork would copy our page
 * tables once for each rank. vfork is safe here because we install no signal handlers, and
 * the child makes only system calls.
 */
#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int pass_descriptor(int fd, int as)
{
    return fd == as ? fcntl(fd, F_SETFD, 0) : dup2(fd, as);
}

static int pass_descriptors(const struct spawn *spawn)
{
#ifdef SYS_close_range
    /* Ours are all close-on-exec. This catches inherited ones and those of libraries. */
    const unsigned mark_cloexec = 1U << 2;
    syscall(SYS_close_range, 3, ~0U, mark_cloexec);
#endif
    for (int fd = 0; fd < 3; fd++)
        if (pass_descriptor(spawn->stdio[fd], fd) < 0)
            return -1;
    return spawn->extra_fd_as ? pass_descriptor(spawn->extra_fd, spawn->extra_fd_as) : 0;
}

/* Returns only on failure. */
static void become(const struct spawn *spawn, pid_t parent)
{
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    sigset_t none;

    if (setsid() < 0 || pass_descriptors(spawn) < 0
        || (spawn->directory && chdir(spawn->directory) < 0)
        || (spawn->cpus && sched_setaffinity(0, spawn->cpus_size, spawn->cpus) < 0))
        return;
    if (spawn->orphan_signal
        && (prctl(PR_SET_PDEATHSIG, spawn->orphan_signal) < 0 || getppid() != parent))
        return;
    if (spawn->traceable)
        prctl(PR_SET_PTRACER, parent);
    if (spawn->umask)
        umask(*spawn->umask);
    for (size_t i = 0; i < spawn->limit_count; i++)
        setrlimit(spawn->limits[i].resource, &spawn->limits[i].value);
    for (int number = 1; number < 64; number++)
        if (spawn->ignored >> number & 1)
            sigaction(number, &ignore, NULL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(spawn->path, (char *const *)spawn->argv, (char *const *)spawn->env);
}

pid_t spawn_process(const struct spawn *spawn)
{
    volatile int failure = 0;
    pid_t parent = getpid();

    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();
    if (pid == 0) {
        become(spawn, parent);
        failure = errno;
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (pid < 0 || !failure)
        return pid;
    waitpid(pid, NULL, 0);
    errno = failure;
    return -1;
}

void spawn_raise_fd_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
