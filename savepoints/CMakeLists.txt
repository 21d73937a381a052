millrace_layer(savepoints PUBLIC millrace_jobmanager millrace_taskmanager PRIVATE absl::flat_hash_map absl::strings absl::time re2::re2)
