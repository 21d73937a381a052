<!-- The jars that the packages carry for functions and connectors in Java: Flink's API, and neither its planner nor its engine. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>millrace</groupId>
  <artifactId>helper</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties><flink>2.2.0</flink></properties>
  <dependencies>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-table-api-java</artifactId><version>${flink}</version>
      <exclusions><exclusion><groupId>com.ibm.icu</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <!-- For the converters, the serializers and Janino. -->
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-table-runtime</artifactId><version>${flink}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <!-- For connectors from jars. -->
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-connector-base</artifactId><version>${flink}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-csv</artifactId><version>${flink}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-json</artifactId><version>${flink}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-streaming-java</artifactId><version>${flink}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-table-api-java-bridge</artifactId><version>${flink}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <!-- Only the interfaces that connectors implement are taken from it: see tools/package/java_helper.py. -->
    <dependency>
      <groupId>org.apache.flink</groupId><artifactId>flink-runtime</artifactId><version>${flink}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>
</project>
