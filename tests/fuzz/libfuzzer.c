/* libfuzzer.c - run a harness under libFuzzer
 *
 * The seeds are first written to the folder that PMLAUNCH_FUZZ_CORPUS names, if it is set.
 */
#include "fuzz.h"

#include <stdint.h>
#include <stdio.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *corpus;

void fuzz_seed(const void *data, size_t size)
{
    static unsigned count;
    char *path = xformat("%s/seed-%u", corpus, count++);
    FILE *file = fopen(path, "we");

    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    free(path);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    corpus = getenv("PMLAUNCH_FUZZ_CORPUS");
    if (corpus)
        fuzz_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((const char *)data, size);
    return 0;
}
