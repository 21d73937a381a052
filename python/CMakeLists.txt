# The Python package, which is also the helper that runs functions in Python.
set(folder ${PROJECT_BINARY_DIR}/lib/millrace/python)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py */py.typed)
foreach(source ${sources})
  add_custom_command(OUTPUT ${folder}/${source} DEPENDS ${source} COMMENT "Copying ${source}"
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${folder}/${source})
  list(APPEND copies ${folder}/${source})
  cmake_path(GET source PARENT_PATH parent)
  install(FILES ${source} DESTINATION lib/millrace/python/${parent})
endforeach()
add_custom_target(python_package DEPENDS ${copies})
add_dependencies(modules python_package)
