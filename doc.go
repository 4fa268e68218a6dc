// Package ferry moves bytes between the memory and storage of processes, on one host or many.
//
// Each process makes an [Agent], turns its memory or files into a [Region], and connects to other
// agents by their tickets. A region's [Key] lets a [Peer] reach it. A [List] numbers the blocks of
// any set of regions once; a [Transfer] then reads or writes a selection of them in the
// background, on the cheapest route, and can notify the peer when the data has been applied.
//
// Peers also exchange tagged messages ([Peer.Send], [Agent.Recv]), active messages ([Agent.Handle],
// [Peer.Call]) and streams ([Agent.ListenStream]), and apply atomics to regions ([Peer.FetchAdd]).
//
// A call whose name starts with Try gives [ErrWouldBlock] where it would have to wait, and one that
// starts with Start gives a [Pending].
//
// Everything is safe for concurrent use. docs/guide.md states the promises that hold on every
// route.
package ferry
