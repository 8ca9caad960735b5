/* record-weak: prints whether it has MPI, which it tests by a weak symbol. */
#include <stdio.h>

extern int MPI_Init(int *, char ***) __attribute__((weak));
extern int MPI_Finalize(void) __attribute__((weak));

int main(int argc, char **argv) {
  puts(MPI_Init ? "parallel" : "serial");
  return MPI_Init && (MPI_Init(&argc, &argv) || MPI_Finalize());
}
