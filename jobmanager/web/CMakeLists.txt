# Bundles the console into a C++ file. All that npm and the bundler write stays in the build folder.
find_program(NODE node REQUIRED)
find_program(NPM npm REQUIRED)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

set(manifests ${here}/package.json ${here}/package-lock.json ${here}/.npmrc)
add_custom_command(OUTPUT installed.stamp DEPENDS ${manifests} COMMENT "Installing the console's npm packages"
  COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
  COMMAND ${NPM} ci --prefer-offline --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed.stamp)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(OUTPUT console_files.cc licences.txt DEPENDS installed.stamp bundle.mjs tsconfig.json ${sources}
  COMMENT "Bundling the console"
  COMMAND ${CMAKE_COMMAND} -E rm -rf src
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${here}/src src
  COMMAND ${CMAKE_COMMAND} -E copy ${here}/bundle.mjs ${here}/tsconfig.json .
  COMMAND ${NODE} bundle.mjs console_files.cc)

add_library(millrace_console OBJECT ${CMAKE_CURRENT_BINARY_DIR}/console_files.cc)
target_include_directories(millrace_console PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(millrace_console PRIVATE ${MILLRACE_ENGINE_FLAGS})
target_link_libraries(Millrace PRIVATE millrace_console)
