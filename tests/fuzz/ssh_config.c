/* ssh_config.c - each option of ssh's configuration has a value and a place, and blocks end with
 * their file
 *
 * The input is the user's file and, after a NUL, one that it may include. The reader is compiled
 * in with its fopen and glob replaced, so that no Include reaches a real file.
 */
#include "fuzz.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOME "/nowhere"
#define MAX_OPENS 40 /* enough to pass the limit on depth */

static struct {
    const char *path, *data;
    size_t size;
} files[] = {
    {.path = HOME "/.ssh/config"},
    {.path = HOME "/.ssh/more"},
    {"/etc/ssh/ssh_config", "Last yes\n", sizeof("Last yes\n") - 1},
};
static unsigned opens;

/* The site's file is always there. */
static FILE *open_own(const char *path, const char *mode)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (strcmp(path, files[i].path) != 0 || (i < 2 && ++opens > MAX_OPENS))
            continue;
        int fd = memfd_create("config", MFD_CLOEXEC);
        REQUIRE(fchmod(fd, 0600) == 0);
        REQUIRE(pwrite(fd, files[i].data, files[i].size, 0) == (ssize_t)files[i].size);
        return fdopen(fd, mode);
    }
    errno = ENOENT;
    return NULL;
}

static int glob_own(const char *pattern, glob_t *found)
{
    found->gl_pathv = xcalloc(COUNT_OF(files), sizeof(char *));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (fnmatch(pattern, files[i].path, FNM_PATHNAME) == 0)
            found->gl_pathv[found->gl_pathc++] = (char *)files[i].path;
    return found->gl_pathc ? 0 : GLOB_NOMATCH;
}

#define fopen open_own
#define glob(pattern, flags, on_error, found) glob_own(pattern, found)
#define globfree(found) free((found)->gl_pathv)
#include "backend/ssh/config.c" /* NOLINT(bugprone-suspicious-include) */

void fuzz_seeds(void)
{
    SEED("# ours\nHost n* !n2\n  User=me # it's me\n  Port 22\nHost *\n  IdentityFile \"a b\"\n");
    SEED("Host n?\nInclude more ~/.ssh/m* %d/x\nUser a\0Host other\nUser b\nMatch all\nPort 1\n");
    SEED("Include config\nMatch final\nHost a\\b [n1]:22\nUser 'open\r\n");
}

static void take(void *arg, const struct ssh_option *option)
{
    bool *was_sites = arg;

    REQUIRE(option->keyword && option->values[0] && option->place);
    REQUIRE(strcasecmp(option->keyword, "Host") != 0 && strcasecmp(option->keyword, "Match") != 0);
    *was_sites = option->is_certain && strcmp(option->place, "/etc/ssh/ssh_config line 1") == 0;
}

void fuzz_one(const char *data, size_t size)
{
    size_t first = strnlen(data, size);
    size_t second = MIN(first + 1, size);
    bool last_was_sites = false;

    files[0].data = data;
    files[0].size = first;
    files[1].data = data + second;
    files[1].size = size - second;
    opens = 0;
    unsetenv("HOME"); /* another home than ours would turn relative includes off */

    struct ssh_config *config = ssh_config_load(HOME);
    ssh_config_visit(config, "n1", take, &last_was_sites);
    REQUIRE(last_was_sites || config->files > MAX_FILES);
    ssh_config_destroy(config);
}
