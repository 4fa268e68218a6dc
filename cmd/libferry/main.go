// Command libferry is the C library, for Linux. ferry.h documents it, and scripts/build-libferry builds it.
package main

func main() {}
