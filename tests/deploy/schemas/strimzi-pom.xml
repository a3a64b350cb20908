<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars that Strimzi's CRDs are generated from. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.stream-nb</groupId>
  <artifactId>strimzi-schemas</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.strimzi</groupId>
      <artifactId>api</artifactId>
      <version>0.51.0</version>
    </dependency>
    <dependency>
      <groupId>io.strimzi</groupId>
      <artifactId>crd-generator</artifactId>
      <version>0.45.0</version>
    </dependency>
  </dependencies>
</project>
