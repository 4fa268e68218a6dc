// Command libferry is the C library, for Linux. ferry.h documents it.
//
//	go build -buildmode=c-shared -o libferry.so ./cmd/libferry
package main

func main() {}
