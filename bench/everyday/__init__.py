"""Ten jobs as teams run them: keyed and compressed topics, irregular JSON, change events, and output to Kafka."""
