/* record-collective (NAME BYTES REPEATS)...: collectives on the world, with BYTES for each rank or pair. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define CASE(NAME, ...) else if (!strcmp(name, #NAME)) MPI_##NAME(__VA_ARGS__, MPI_COMM_WORLD)

static void run_collective(const char *name, int n, int repeat_count) {
  int size;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int *out = calloc(size, 4 * n), *in = calloc(size, 4 * n), counts[size], places[size];
  for (int i = 0; i < size; i++) counts[i] = n, places[i] = i * n;
  for (int left = repeat_count; left > 0; left--) {
    if (!strcmp(name, "Barrier")) MPI_Barrier(MPI_COMM_WORLD);
    CASE(Allgather, out, n, MPI_INT, in, n, MPI_INT);
    CASE(Allgatherv, out, n, MPI_INT, in, counts, places, MPI_INT);
    CASE(Allreduce, out, in, n, MPI_INT, MPI_SUM);
    CASE(Alltoall, out, n, MPI_INT, in, n, MPI_INT);
    CASE(Bcast, out, n, MPI_INT, 0);
    CASE(Gather, out, n, MPI_INT, in, n, MPI_INT, 0);
    CASE(Reduce, out, in, n, MPI_INT, MPI_SUM, 0);
    CASE(Reduce_scatter, out, in, counts, MPI_INT, MPI_SUM);
    CASE(Reduce_scatter_block, out, in, n, MPI_INT, MPI_SUM);
    CASE(Scan, out, in, n, MPI_INT, MPI_SUM);
    CASE(Scatter, out, n, MPI_INT, in, n, MPI_INT, 0);
    else MPI_Abort(MPI_COMM_WORLD, 2);
  }
  free(out), free(in);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int i = 1; i + 2 < argc; i += 3) run_collective(argv[i], atoi(argv[i + 1]) / 4, atoi(argv[i + 2]));
  MPI_Finalize();
}
