package tcp

// payloadAlign divides the offset in a stream at which bulk bytes start. The kernel copies what is sent to the next
// free byte of its pages, and some processors take half as long again if that is out of step with the source.
const payloadAlign = 64

var zeros [payloadAlign]byte

// gapAfter returns how much padding must follow that many bytes of a stream.
func gapAfter(offset uint64) uint64 { return -offset % payloadAlign }
