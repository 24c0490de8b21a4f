/* scratch.c - a pair of private folders: one for files, and one for shared memory */
#include "agent/scratch.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_usable(const char *folder)
{
    return folder && folder[0] == '/' && access(folder, W_OK | X_OK) == 0;
}

void scratch_name_for_host(struct scratch *scratch)
{
    const char *wanted = getenv("TMPDIR");
    const char *files = is_usable(wanted) ? wanted : "/tmp";
    char *unique = text_random(16);

    scratch->files = xformat("%s/pmlaunch-%s", files, unique);
    scratch->memory =
        xformat("%s/pmlaunch-%s-shm", is_usable("/dev/shm") ? "/dev/shm" : files, unique);
    free(unique);
}

void scratch_name_inside(struct scratch *scratch, const struct scratch *parent, unsigned number)
{
    scratch->files = xformat("%s/%u", parent->files, number);
    scratch->memory = xformat("%s/%u", parent->memory, number);
}

static int make_folder(const char *path, struct error *err)
{
    if (mkdir(path, S_IRWXU) < 0)
        return error_set(err, "cannot create %s: %s; point TMPDIR at a folder that has room", path,
                         strerror(errno));
    return 0;
}

int scratch_make(struct scratch *scratch, struct error *err)
{
    if (!scratch->made
        && (make_folder(scratch->files, err) < 0 || make_folder(scratch->memory, err) < 0))
        return -1;
    scratch->made = true;
    return 0;
}

void scratch_remove(struct scratch *scratch)
{
    if (scratch->files) {
        files_remove_tree(scratch->files);
        files_remove_tree(scratch->memory);
    }
    free(scratch->files);
    free(scratch->memory);
    *scratch = (struct scratch){0};
}
