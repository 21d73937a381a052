/* A library of functions in plain C, with nothing but the ABI. */
#define _POSIX_C_SOURCE 200809L
#include <millrace/abi.h>
#include <stdlib.h>

#ifndef VERSION
#define VERSION MILLRACE_ABI_VERSION
#endif

#ifdef GATES
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* Waits for as long as the folder GATES has a file named after the step and this process, and says so in the log. */
static void Pass(const char* step) {
  char gate[4096];
  snprintf(gate, sizeof gate, "%s/%s-%d", GATES, step, (int)getpid());
  if (access(gate, F_OK) == 0) fprintf(stderr, "stuck at %s\n", step);
  while (access(gate, F_OK) == 0) nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}
#else
static void Pass(const char* step) { (void)step; }
#endif

static void ReleaseSchema(struct ArrowSchema* schema) { schema->release = NULL; }
static struct ArrowSchema number = {.format = "l", .name = "n", .release = ReleaseSchema};
static struct ArrowSchema* parameters[] = {&number};
static struct ArrowSchema arguments = {
    .format = "+s", .n_children = 1, .children = parameters, .release = ReleaseSchema};

struct Results {
  const void* buffers[2];
  int64_t values[];
};

static void ReleaseResults(struct ArrowArray* array) {
  free(array->private_data);
  array->release = NULL;
}

static const char* Open(const struct MillraceFunction* function, void** instance) {
  Pass("open");
  *instance = (void*)function;
  return NULL;
}
static void Close(void* instance) {
  (void)instance;
  Pass("close");
}

/* Its results start at an offset, as Arrow allows. */
static const char* Twice(void* instance, const struct ArrowArray* in, struct ArrowArray* out) {
  (void)instance;
  const int64_t* numbers = (const int64_t*)in->children[0]->buffers[1] + in->children[0]->offset + in->offset;
  struct Results* results = calloc(1, sizeof *results + (size_t)(in->length + 1) * sizeof(int64_t));
  if (results == NULL) return "out of memory";
  results->buffers[1] = results->values;
  for (int64_t row = 0; row < in->length; ++row) results->values[row + 1] = 2 * numbers[row];
  *out = (struct ArrowArray){.length = in->length,
                             .offset = 1,
                             .n_buffers = 2,
                             .buffers = results->buffers,
                             .release = ReleaseResults,
                             .private_data = results};
  return NULL;
}

static const char* Forgetful(void* instance, const struct ArrowArray* in, struct ArrowArray* out) {
  const char* failure = Twice(instance, in, out);
  --out->length;
  return failure;
}

static const struct MillraceFunction twice = {.name = "twice",
                                              .kind = MILLRACE_SCALAR,
                                              .arguments = &arguments,
                                              .result = &number,
                                              .open = Open,
                                              .close = Close,
                                              .evaluate = Twice};
static const struct MillraceFunction forgetful = {.name = "forgetful",
                                                  .kind = MILLRACE_SCALAR,
                                                  .arguments = &arguments,
                                                  .result = &number,
                                                  .open = Open,
                                                  .close = Close,
                                                  .evaluate = Forgetful};

const struct MillraceLibrary* millrace_library(void) {
  static const struct MillraceFunction* const functions[] = {&twice, &forgetful};
  static const struct MillraceLibrary library = {VERSION, 2, functions, NULL};
  Pass("load");
  return &library;
}
