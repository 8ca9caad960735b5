/* Makes every kind of call whose traffic does not depend on the library's algorithms, and adds to
 * the file "expected" what the recorder must count: a line "FROM TO BYTES" for each transfer.
 * With an argument it only creates its communicators and windows, which takes messages too.
 * It needs 4 ranks or more, and aborts if data does not arrive intact. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define MOST 64

static int is_setup_only, rank, size, next, previous, out[4096], in[4096];
static FILE *expected;

static void expect(int from, int to, long bytes) {
  if (from != to && !is_setup_only) fprintf(expected, "%d %d %ld\n", from, to, bytes);
}

static void check(int holds) {
  if (!holds) MPI_Abort(WORLD, 1);
}

/* Runs SEND, which sends COUNT ints to the next rank and may start `sent`. */
#define ROUND(COUNT, SEND)                                    \
  do {                                                        \
    MPI_Request received, sent = MPI_REQUEST_NULL;            \
    in[0] = -1;                                               \
    MPI_Irecv(in, COUNT, MPI_INT, previous, 0, WORLD, &received); \
    MPI_Barrier(WORLD);                                       \
    SEND;                                                     \
    MPI_Wait(&sent, MPI_STATUS_IGNORE);                       \
    MPI_Wait(&received, MPI_STATUS_IGNORE);                   \
    check(in[0] == previous);                                 \
    expect(rank, next, 4 * (COUNT));                          \
  } while (0)

static void sends(void) {
  static char buffer[1 << 16];
  MPI_Buffer_attach(buffer, sizeof buffer);
  ROUND(1, MPI_Send(out, 1, MPI_INT, next, 0, WORLD));
  ROUND(2, MPI_Bsend(out, 2, MPI_INT, next, 0, WORLD));
  ROUND(4, MPI_Rsend(out, 4, MPI_INT, next, 0, WORLD));
  ROUND(8, MPI_Ssend(out, 8, MPI_INT, next, 0, WORLD));
  ROUND(16, MPI_Isend(out, 16, MPI_INT, next, 0, WORLD, &sent));
  ROUND(32, MPI_Ibsend(out, 32, MPI_INT, next, 0, WORLD, &sent));
  ROUND(64, MPI_Irsend(out, 64, MPI_INT, next, 0, WORLD, &sent));
  ROUND(128, PMPI_Issend(out, 128, MPI_INT, next, 0, WORLD, &sent));
  MPI_Datatype strided;
  MPI_Type_vector(3, 2, 5, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  ROUND(12, MPI_Send(out, 2, strided, next, 0, WORLD));
  MPI_Type_free(&strided);

  MPI_Sendrecv(out, 3, MPI_INT, previous, 0, in, 9, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(in, 7, MPI_INT, previous, 0, next, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(in, 9, MPI_INT, rank == 0 ? 1 : MPI_PROC_NULL, 0, rank == 1 ? 0 : MPI_PROC_NULL, 0, WORLD,
                       MPI_STATUS_IGNORE);
  expect(rank, previous, 40);
  if (rank == 0) expect(0, 1, 36);

  /* These send nothing. */
  MPI_Send(out, 99, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  MPI_Sendrecv(out, 99, MPI_INT, 0, 0, in, 99, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  check(MPI_Send(out, 99, MPI_INT, size, 0, WORLD) != MPI_SUCCESS);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* A freed request's handle is likely to come back, first for a receive. */
static void persistent(void) {
  for (int round = 0; round < 2; round++) {
    MPI_Request both[2];
    MPI_Recv_init(in, 300, MPI_INT, previous, 0, WORLD, &both[0]);
    (round ? MPI_Bsend_init : MPI_Send_init)(out, 300, MPI_INT, next, 0, WORLD, &both[1]);
    for (int i = 0; i < 3; i++) {
      MPI_Startall(2, both);
      MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    }
    MPI_Start(&both[0]);
    MPI_Start(&both[1]);
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    expect(rank, next, 4 * 1200);
    MPI_Request_free(&both[0]);
    MPI_Request_free(&both[1]);
  }
}

static void send_between_groups(MPI_Comm across) {
  if (rank == 2) MPI_Send(out, 11, MPI_INT, 1, 0, across), expect(2, 3, 44);
  if (rank == 3) MPI_Recv(in, 11, MPI_INT, 1, 0, across, MPI_STATUS_IGNORE);
  MPI_Bcast(in, 13, MPI_INT, rank % 2 ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL, across);
  /* Open MPI broadcasts through the first rank of the remote group. */
  if (rank % 2) expect(rank > 1 && !strcmp(getenv("FAMILY"), "openmpi") ? 1 : 2, rank, 52);
}

/* Each communicator is likely to get the handle of the one before, with other members. */
static void communicators(void) {
  for (int shift = 1; shift < 4; shift++) {
    MPI_Comm turned;
    MPI_Comm_split(WORLD, 0, (rank + shift) % size, &turned);
    if (!is_setup_only)
      MPI_Gatherv(out, 5, MPI_INT, in, (int[MOST]){[0 ... MOST - 1] = 5}, (int[MOST]){0}, MPI_INT, 0, turned);
    expect(rank, size - shift, 20);
    MPI_Comm_free(&turned);
  }
  MPI_Comm half, across;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &across);
  if (!is_setup_only) send_between_groups(across);
  MPI_Comm_free(&across);
  MPI_Comm_free(&half);
}

static void direct_collectives(void) {
  int counts[MOST], places[MOST], bytes[MOST], own[MOST], ones[MOST];
  MPI_Datatype types[MOST], own_types[MOST];
  MPI_Request request;
  for (int i = 0; i < size; i++) {
    counts[i] = i + 1, own[i] = rank + 1, places[i] = MOST * i, bytes[i] = 8 * i, ones[i] = 1;
    types[i] = i % 2 ? MPI_DOUBLE : MPI_CHAR, own_types[i] = rank % 2 ? MPI_DOUBLE : MPI_CHAR;
    expect(rank, i, 4 * (i + 1) + 4 + (i % 2 ? 8 : 1) + 400);
    if (rank == 1) expect(1, i, 4 * (i + 1));
  }
  MPI_Ialltoallv(out, counts, places, MPI_INT, in, own, places, MPI_INT, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, ones, places, MPI_INT, WORLD);
  MPI_Alltoallw(out, ones, bytes, types, in, ones, bytes, own_types, WORLD);
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 100, MPI_INT, WORLD);
  MPI_Scatterv(out, rank == 1 ? counts : NULL, places, rank == 1 ? MPI_INT : MPI_DATATYPE_NULL, in, rank + 1, MPI_INT,
               1, WORLD);
}

static void neighbourhoods(void) {
  MPI_Comm line, ring, graph;
  MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
  if (!is_setup_only)
    MPI_Neighbor_allgather(out, 17, MPI_INT, in, 17, MPI_INT, line);
  if (!is_setup_only)
    MPI_Neighbor_alltoallv(out, (int[]){19, 23}, (int[]){0, 50}, MPI_INT, in, (int[]){23, 19}, (int[]){0, 50}, MPI_INT, line);
  if (rank > 0) expect(rank, previous, 4 * (17 + 19));
  if (next > 0) expect(rank, next, 4 * (17 + 23));

  MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
  if (!is_setup_only)
    MPI_Neighbor_alltoall(out, 29, MPI_INT, in, 29, MPI_INT, ring);
  if (!is_setup_only)
    MPI_Neighbor_allgatherv(out, 2, MPI_INT, in, (int[]){2}, (int[]){0}, MPI_INT, ring);
  expect(rank, next, 4 * 31);

  int ends[MOST], edges[2 * MOST];
  for (int i = 0; i < size; i++) ends[i] = 2 * i + 2, edges[2 * i] = (i + 1) % size, edges[2 * i + 1] = (i + size - 1) % size;
  MPI_Graph_create(WORLD, size, ends, edges, 0, &graph);
  MPI_Aint places[] = {0, 8};
  if (!is_setup_only)
    MPI_Neighbor_alltoallw(out, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_DOUBLE, MPI_SHORT}, in, (int[]){1, 1}, places,
                           (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE}, graph);
  expect(rank, next, 8);
  expect(rank, previous, 2);
  MPI_Comm_free(&line), MPI_Comm_free(&ring), MPI_Comm_free(&graph);
}

static void access_window(MPI_Win window) {
  MPI_Request request;
  int target = size - 1 - next;
  MPI_Win_lock_all(0, window);
  MPI_Put(out, 37, MPI_INT, target, 0, 37, MPI_INT, window);
  MPI_Rget(in, 41, MPI_INT, target, 100, 41, MPI_INT, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Accumulate(out, 43, MPI_INT, target, 200, 43, MPI_INT, MPI_SUM, window);
  MPI_Get_accumulate(out, 47, MPI_INT, in + 100, 47, MPI_INT, target, 300, 47, MPI_INT, MPI_SUM, window);
  MPI_Fetch_and_op(out, in + 200, MPI_INT, target, 400, MPI_NO_OP, window);
  MPI_Compare_and_swap(out, out + 1, in + 201, MPI_INT, target, 401, window);
  MPI_Win_unlock_all(window);
  expect(rank, next, 4 * (37 + 43 + 47 + 2));
  expect(next, rank, 4 * (41 + 47 + 1 + 1));
}

static void one_sided(void) {
  MPI_Comm reversed;
  MPI_Win window;
  int *memory;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Win_allocate(4096, 4, MPI_INFO_NULL, reversed, &memory, &window);
  if (!is_setup_only) access_window(window);
  MPI_Win_free(&window);
  MPI_Comm_free(&reversed);
}

static void since_mpi_4(void) {
#if MPI_VERSION >= 4
  ROUND(53, MPI_Send_c(out, 53, MPI_INT, next, 0, WORLD));
  MPI_Count counts[MOST], own[MOST];
  MPI_Aint places[MOST];
  MPI_Request request;
  for (int i = 0; i < size; i++) counts[i] = i + 2, own[i] = rank + 2, places[i] = 70 * i, expect(rank, i, 8 * (i + 2));
  MPI_Alltoallv_init_c(out, counts, places, MPI_INT, in, own, places, MPI_INT, WORLD, MPI_INFO_NULL, &request);
  for (int i = 0; i < 2; i++) MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
#endif
}

/* Open MPI duplicates the world for the first partitioned request. */
static void send_partitions(void) {
#if MPI_VERSION >= 4
  MPI_Request both[2];
  int count = is_setup_only ? 0 : 59;
  MPI_Precv_init(in, 2, count, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &both[0]);
  MPI_Psend_init(out, 2, count, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &both[1]);
  MPI_Startall(2, both);
  MPI_Pready_range(0, 1, both[1]);
  MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
  MPI_Request_free(&both[0]), MPI_Request_free(&both[1]);
  expect(rank, next, 8 * 59);
#endif
}

static void *send_from_thread(void *tag) {
  static const char byte;
  MPI_Request requests[400];
  char got[200];
  for (int i = 0; i < 200; i++) {
    MPI_Irecv(got + i, 1, MPI_CHAR, previous, (long)tag, WORLD, &requests[2 * i]);
    MPI_Isend(&byte, 1, MPI_CHAR, next, (long)tag, WORLD, &requests[2 * i + 1]);
  }
  MPI_Waitall(400, requests, MPI_STATUSES_IGNORE);
  return NULL;
}

static void threads(void) {
  pthread_t all[3];
  for (long i = 0; i < 3; i++) pthread_create(&all[i], NULL, send_from_thread, (void *)i);
  for (int i = 0; i < 3; i++) pthread_join(all[i], NULL);
  expect(rank, next, 600);
}

int main(int argc, char **argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  expected = fopen("expected", "a");
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  check(level == MPI_THREAD_MULTIPLE && size >= 4 && size <= 32);
  next = (rank + 1) % size, previous = (rank + size - 1) % size, out[0] = rank;
  is_setup_only = argc > 1;
  communicators(), neighbourhoods(), one_sided(), send_partitions();
  if (!is_setup_only) sends(), persistent(), direct_collectives(), since_mpi_4(), threads();
  fclose(expected);
  MPI_Finalize();
}
