cmake_minimum_required(VERSION 4.0)
project(Millrace VERSION 0.2.0 LANGUAGES CXX)

option(MILLRACE_WERROR "Treat warnings as errors" OFF)
option(MILLRACE_DEBUG "Build without optimisation, and with the debug checks" OFF)
option(MILLRACE_FUZZ_COVERAGE "Count the branches taken, which guides libFuzzer" OFF)
set(MILLRACE_SANITIZE "" CACHE STRING "The sanitizers to build with: address,undefined or thread")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# Each folder may include only the folders before it.
add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(functions)
add_subdirectory(proto)
add_subdirectory(state)
add_subdirectory(connectors)
add_subdirectory(planner)
add_subdirectory(taskmanager)
add_subdirectory(jobmanager)
add_subdirectory(savepoints)
add_subdirectory(client)

# The helper processes that run users' functions.
add_subdirectory(java)
add_subdirectory(python)

include(cmake/Package.cmake)
add_subdirectory(examples)

add_subdirectory(tests EXCLUDE_FROM_ALL)
add_subdirectory(bench EXCLUDE_FROM_ALL)
