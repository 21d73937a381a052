package org.apache.flink.streaming.api.environment;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.core.execution.CheckpointingMode;

/** Stands in for Flink's class of this name. Each method only sets a setting. */
public class CheckpointConfig {
  private final Configuration settings;

  CheckpointConfig(Configuration settings) {
    this.settings = settings;
  }

  private void set(String name, Object value) {
    settings.setString("execution.checkpointing." + name, value.toString());
  }

  public void setCheckpointInterval(long millis) {
    set("interval", millis + " ms");
  }

  public void setCheckpointTimeout(long millis) {
    set("timeout", millis + " ms");
  }

  public void setMinPauseBetweenCheckpoints(long millis) {
    set("min-pause", millis + " ms");
  }

  public void setMaxConcurrentCheckpoints(int count) {
    set("max-concurrent-checkpoints", count);
  }

  public void setTolerableCheckpointFailureNumber(int count) {
    set("tolerable-failed-checkpoints", count);
  }

  public void setCheckpointingConsistencyMode(CheckpointingMode mode) {
    set("mode", mode.name());
  }

  public void setCheckpointingMode(org.apache.flink.streaming.api.CheckpointingMode mode) {
    set("mode", mode.name());
  }

  public void setExternalizedCheckpointRetention(ExternalizedCheckpointRetention retention) {
    set("externalized-checkpoint-retention", retention.name());
  }

  public void enableUnalignedCheckpoints() {
    set("unaligned.enabled", true);
  }
}
