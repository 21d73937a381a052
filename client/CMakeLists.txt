millrace_layer(client COLD PUBLIC millrace_jobmanager millrace_taskmanager PRIVATE PkgConfig::libutf8proc)
