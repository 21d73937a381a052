<!-- Apache Derby, a database that Millrace has no connector for, with Flink's JDBC connector. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>millrace.tools</groupId>
  <artifactId>derby</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.derby</groupId><artifactId>derbynet</artifactId><version>10.16.1.1</version></dependency>
    <dependency><groupId>org.apache.derby</groupId><artifactId>derbyclient</artifactId><version>10.16.1.1</version></dependency>
    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-connector-jdbc-core</artifactId><version>4.1.0-2.2</version></dependency>
  </dependencies>
</project>
