#include <malloc.h>

#include <cstdlib>

// The bundled jemalloc replaces every allocating function of glibc but this one, which Asio and the AWS SDK call. Its
// free would crash on what glibc had given. memalign belongs to whichever allocator the program has.
extern "C" void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }
