/* frames.c - whatever a debugger prints gives a bounded list of frames */
#include "agent/frames.h"
#include "fuzz.h"

#include "base/strv.h"

void fuzz_seeds(void)
{
    SEED("TID 7:\n#0  0x00007f10 poll@@GLIBC_2.2.5 - /lib/libc.so.6\n#1  0x5510 - /bin/app\n");
    SEED("#0  0x7f in poll (fds=...) at poll.c:29\n#1  PMPI_Recv () from /lib/libmpi.so\n#2 main");
    SEED("Process 7: python\nPython v3.11\n\nThread 7 (idle)\n    f (a.py:3)\nThread 8\n    g\n");
}

void fuzz_one(const char *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct strv lines = {0};

    if (!text)
        return;

    char *frames = frames_extract(text);
    strv_add_split(&lines, frames, "\n");
    REQUIRE(lines.count <= 40 && !strstr(frames, "\n\n"));
    for (size_t i = 0; i < lines.count; i++)
        REQUIRE(strlen(lines.items[i]) <= 200);
    strv_clear(&lines);
    free(frames);
    free(text);
}
