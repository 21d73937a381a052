// The examples' functions as a shared library, for SQL scripts and for clusters.
#include "average.h"
#include "student_info.h"

MILLRACE_LIBRARY(library) {
  library.Add("Average", Average());
  library.Add("SerializedAverage", SerializedAverage());
  library.Add("ParseStudentInfo", ParseStudentInfo);
}
