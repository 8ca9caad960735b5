/* Prints which optional functions of MPI a program can find, as mpi4py's wheels ask.
 * With -DTOOL it is instead a profiling tool to preload, which reports one call. With -DHIDDEN_TOOL
 * it is one that calls MPI through pointers on the heap, which the recorder cannot find. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#ifdef TOOL
#include <mpi.h>

int MPI_Sendrecv_replace(void *data, int count, MPI_Datatype type, int to, int tag, int from, int tag_in, MPI_Comm comm,
                         MPI_Status *status) {
  fputs("the tool saw a call\n", stderr);
  return PMPI_Sendrecv_replace(data, count, type, to, tag, from, tag_in, comm, status);
}
#elif defined HIDDEN_TOOL
#include <stdlib.h>

static int (**finalize)(void);

__attribute__((constructor)) static void find_functions(void) {
  finalize = malloc(sizeof *finalize);
  *finalize = dlsym(RTLD_NEXT, "PMPI_Finalize");
}

int MPI_Finalize(void) { return (*finalize)(); }
#else
__attribute__((weak)) int MPI_Send_c(void), MPI_Send(void);
int MPI_Init(int *, char ***), MPI_Finalize(void);

int main(void) {
  MPI_Init(NULL, NULL);
  printf("%d %d %d\n", !!MPI_Send, !!MPI_Send_c, !!dlsym(RTLD_DEFAULT, "MPI_Isendrecv"));
  MPI_Finalize();
}
#endif
