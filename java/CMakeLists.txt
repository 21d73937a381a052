# The helper that runs functions in Java, with the jars that it needs, and the reader of Flink's savepoints.
# ./dev names the environment with the JDK and Maven.
find_program(PYTHON python REQUIRED)
set(folder ${PROJECT_BINARY_DIR}/lib/millrace/java)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.java takeover/*.java)
add_custom_command(OUTPUT ${folder}/millrace-helper.jar COMMENT "Building the Java helper"
  DEPENDS pom.xml ${sources} ${PROJECT_SOURCE_DIR}/tools/package/java_helper.py
  COMMAND ${PYTHON} -B -m package.java_helper ${JAVA_ENVIRONMENT} ${folder} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tools)
add_custom_target(java_helper DEPENDS ${folder}/millrace-helper.jar)
add_dependencies(modules java_helper)
install(DIRECTORY ${folder} DESTINATION lib/millrace)
