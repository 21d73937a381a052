# The engine is installed as static libraries, so a program links what they were built against. A project that builds
# only a library of functions asks for COMPONENTS Functions, and needs none of that.
if(NOT Millrace_FIND_COMPONENTS STREQUAL "Functions")
  include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/MillraceTargets.cmake)
