<!-- Flink's connector for Kafka, and the API that its factory is compiled against. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>millrace.tools</groupId>
  <artifactId>kafka-connector</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-connector-kafka</artifactId><version>4.0.1-2.0</version></dependency>
    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-table-common</artifactId><version>2.2.0</version></dependency>
  </dependencies>
</project>
