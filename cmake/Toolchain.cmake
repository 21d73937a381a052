set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS ON) # The standard library treats __int128 as an integer only in GNU mode.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LINK_DEPENDS_NO_SHARED ON) # An edit of the engine links the shared library again, and no program.
# tools/package/bundle.py rewrites this. If CMake did, it would pad it with empty entries, which name the working folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH ${PROJECT_BINARY_DIR}/lib ${CMAKE_PREFIX_PATH}/lib ${CMAKE_PREFIX_PATH}/lib/mariadb)

# Designated initializers leave out the members that keep their defaults.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -pipe)
# Results must not depend on whether the processor has a fused multiply-add.
add_compile_options(-ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC reports this inside std::optional, in correct code.
  add_compile_options(-Wno-maybe-uninitialized)
  # In a unity build GCC takes each source file for a header, in which an anonymous namespace would be a mistake.
  add_compile_options(-Wno-subobject-linkage)
endif()
if(MILLRACE_WERROR)
  add_compile_options(-Werror)
endif()

# The engine is a shared library. Nothing replaces its functions, so it calls and inlines them as a program would.
set(MILLRACE_ENGINE_FLAGS -fPIC -fno-plt -fno-semantic-interposition -fvisibility-inlines-hidden)
# -g1 gives function names and line tables, which stack traces and profiles need. Packages hold them in a separate file.
if(MILLRACE_DEBUG)
  list(APPEND MILLRACE_ENGINE_FLAGS -O0 -g1)
elseif(MILLRACE_SANITIZE)
  list(APPEND MILLRACE_ENGINE_FLAGS -O1 -g1)
else()
  list(APPEND MILLRACE_ENGINE_FLAGS -O2 -g1)
endif()
if(MILLRACE_DEBUG OR MILLRACE_SANITIZE)
  add_compile_definitions(MILLRACE_DEBUG_CHECKS)
endif()
if(MILLRACE_SANITIZE)
  add_compile_options(-fsanitize=${MILLRACE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${MILLRACE_SANITIZE})
endif()
if(MILLRACE_SANITIZE MATCHES undefined)
  # UBSan's messages take over a million relocations, which each process would pay for as it starts, and slow its code.
  add_compile_options(-fsanitize-trap=undefined)
endif()
if(MILLRACE_FUZZ_COVERAGE)
  # Tracing comparisons too would slow each input several times over.
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
endif()
# Abseil's containers change their layout with NDEBUG, so it must match the packaged libraries.
add_compile_definitions(NDEBUG)
if(MILLRACE_SANITIZE)
  add_compile_definitions(NDEBUG_SANITIZER) # Likewise: without this, ASan gives them another layout.
endif()

# With a base directory, checkouts in different folders share their objects. No flag names the libraries' headers, so
# without a namespace an object that was built on an earlier lock would pass for new.
find_program(CCACHE ccache REQUIRED)
set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
    CCACHE_NAMESPACE=${CMAKE_PREFIX_PATH} CCACHE_PCH_EXTSUM=1
    CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>
                    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
find_program(MOLD ld.mold REQUIRED)
cmake_path(GET MOLD PARENT_PATH mold_folder)
add_link_options(-B${mold_folder} -fuse-ld=mold -Wl,--as-needed -Wl,--build-id)
# GCC would add libatomic, which nothing needs, through a linker script that mold cannot read.
add_link_options($<$<CXX_COMPILER_ID:GNU>:-fno-link-libatomic>)
