/* The binary interface between Millrace and a library of user-defined functions. It is plain C, and passes values by
 * the Arrow C Data Interface. C++ code needs none of it: see functions.h. */
#ifndef MILLRACE_ABI_H_
#define MILLRACE_ABI_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As https://arrow.apache.org/docs/format/CDataInterface.html defines them, under the guard that it prescribes. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  struct ArrowSchema** children;
  struct ArrowSchema* dictionary;
  void (*release)(struct ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  struct ArrowArray** children;
  struct ArrowArray* dictionary;
  void (*release)(struct ArrowArray*);
  void* private_data;
};

#endif

/* It changes with any change to the structures below. Millrace refuses a library of another version. */
#define MILLRACE_ABI_VERSION 1

enum { MILLRACE_SCALAR = 0, MILLRACE_TABLE = 1, MILLRACE_AGGREGATE = 2 };

enum {
  MILLRACE_NONDETERMINISTIC = 1, /* The same arguments may give another result. */
  MILLRACE_RETRACTS = 2          /* `update` takes MILLRACE_STEP_RETRACT. */
};

/* What a row does to its accumulator. */
enum {
  MILLRACE_STEP_SKIP = 0,
  MILLRACE_STEP_ACCUMULATE = 1,
  MILLRACE_STEP_RETRACT = 2,
  MILLRACE_STEP_RESET = 3 /* The accumulator becomes as `create` gave it. */
};

/* A call that returns `const char*` gives NULL, or else a message that lasts until the thread's next call.
 *
 * Arguments are lent for the length of a call, as a struct array with a child for each. Millrace releases the arrays
 * that a call fills in. An instance is used by one thread at a time, and there may be many at once. */
struct MillraceFunction {
  const char* name;
  int32_t kind;
  uint32_t flags;
  /* A struct. A row with a NULL for a child that is not nullable is not evaluated, or has the step SKIP. */
  const struct ArrowSchema* arguments;
  /* For a table function, a list of the rows that it gives for one row of arguments. */
  const struct ArrowSchema* result;
  const void* data; /* The library's own. */

  const char* (*open)(const struct MillraceFunction* function, void** instance);
  void (*close)(void* instance);

  /* Scalar and table functions: a result for each row. */
  const char* (*evaluate)(void* instance, const struct ArrowArray* arguments, struct ArrowArray* results);

  /* Aggregate functions. Only `merge` may be NULL. */
  const char* (*create)(void* instance, void** accumulator);
  void (*destroy)(void* instance, void* accumulator);
  size_t (*memory_bytes)(void* instance, const void* accumulator); /* An estimate, which must be quick. */
  /* Applies each row to its accumulator, in order. Unless `running` is NULL, it gets the result after each row. */
  const char* (*update)(void* instance, void* const* accumulators, const uint8_t* steps,
                        const struct ArrowArray* arguments, struct ArrowArray* running);
  const char* (*results)(void* instance, void* const* accumulators, int64_t count, struct ArrowArray* results);
  const char* (*merge)(void* instance, void* accumulator, const void* other);
  /* The bytes go into checkpoints, and last until the instance's next call. `load` fills a new accumulator. */
  const char* (*save)(void* instance, const void* accumulator, const char** bytes, size_t* size);
  const char* (*load)(void* instance, void* accumulator, const char* bytes, size_t size);
};

struct MillraceLibrary {
  uint32_t abi_version; /* The first member in every version. */
  uint32_t function_count;
  const struct MillraceFunction* const* functions;
  const char* error; /* NULL, or why the library cannot be used. */
};

/* The one symbol that a library exports. What it returns must last for as long as the process. */
__attribute__((visibility("default"))) const struct MillraceLibrary* millrace_library(void);

#ifdef __cplusplus
}
#endif

#endif
