package transport

import (
	"sync"

	"github.com/ferry/ferry/internal/chain"
)

// Queue deals out chunks from its jobs in turn, so that a small job passes a large one.
type Queue struct {
	Limits Limits

	mu   sync.Mutex
	jobs chain.List[Job]
}

// Add starts a job. Call Remove once it has ended.
func (q *Queue) Add(j *Job) {
	j.begin()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.jobs.Append(&j.place, j)
}

// Remove takes a job out, if it is still there.
func (q *Queue) Remove(j *Job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.jobs.Remove(&j.place)
}

// Claim makes c the next chunk, and says whether there was one.
func (q *Queue) Claim(c *Chunk) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.jobs.Empty() {
		j := q.jobs.First()
		q.jobs.Remove(&j.place)
		if j.claim(c, q.Limits) {
			if !c.Last {
				q.jobs.Append(&j.place, j)
			}
			return true
		}
	}
	return false
}

// Empty says whether nothing is left to claim.
func (q *Queue) Empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.jobs.Empty()
}
