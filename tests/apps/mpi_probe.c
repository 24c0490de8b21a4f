/* mpi_probe.c - report what MPI made of the job, or fail in a chosen way
 *
 *   mpi_probe                  one line a rank: its world, its host's share of it, and a sum
 *   mpi_probe abort RANK CODE  that rank calls MPI_Abort while the others wait for it
 *   mpi_probe exit RANK CODE   that rank exits without MPI_Finalize, likewise
 *   mpi_probe hang RANK 0      each says "up"; that rank then pauses, likewise
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Whether a segment of the MPI's shared-memory transport is mapped. */
static int maps_shared_memory(void)
{
    static const char *const names[] = {"vader_segment", "sm_segment", "mpich_sh"};
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[4096];
    int found = 0;

    while (maps && fgets(line, sizeof(line), maps))
        for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
            found |= strstr(line, names[i]) != NULL;
    if (maps)
        fclose(maps);
    return found;
}

static void report(int rank, int size)
{
    MPI_Comm host;
    cpu_set_t mask;
    int local_size = 0;
    int sum = 0;

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &local_size);
    MPI_Comm_free(&host);
    MPI_Allreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    sched_getaffinity(0, sizeof(mask), &mask);
    printf("rank=%d size=%d local=%d sum=%d shm=%d cpus=%d\n", rank, size, local_size, sum,
           maps_shared_memory(), CPU_COUNT(&mask));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int rank = 0;
    int size = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc == 4 && strcmp(argv[1], "hang") == 0) {
        puts("up");
        fflush(stdout);
        if (rank == strtol(argv[2], NULL, 10))
            pause();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (argc == 4 && rank == strtol(argv[2], NULL, 10)) {
        int code = (int)strtol(argv[3], NULL, 10);
        if (strcmp(argv[1], "abort") == 0)
            MPI_Abort(MPI_COMM_WORLD, code);
        return code;
    }
    report(rank, size);
    MPI_Finalize();
    return 0;
}
