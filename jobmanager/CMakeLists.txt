millrace_layer(jobmanager COLD PUBLIC millrace_planner millrace_state PRIVATE millrace_services absl::strings)
