package transport

import "sync"

// Queue deals out chunks from its jobs in turn, so that a small job passes a large one.
type Queue struct {
	Limits Limits

	mu          sync.Mutex
	first, last *Job
}

// Add starts a job. Call Remove once it has ended.
func (q *Queue) Add(j *Job) {
	j.begin()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.push(j)
}

// Remove takes a job out, if it is still there.
func (q *Queue) Remove(j *Job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.queued {
		q.unlink(j)
	}
}

// Claim makes c the next chunk, and says whether there was one.
func (q *Queue) Claim(c *Chunk) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.first != nil {
		j := q.first
		q.unlink(j)
		if j.claim(c, q.Limits) {
			if !c.Last {
				q.push(j)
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
	return q.first == nil
}

func (q *Queue) push(j *Job) {
	j.before, j.after, j.queued = q.last, nil, true
	if q.last != nil {
		q.last.after = j
	} else {
		q.first = j
	}
	q.last = j
}

func (q *Queue) unlink(j *Job) {
	if j.before != nil {
		j.before.after = j.after
	} else {
		q.first = j.after
	}
	if j.after != nil {
		j.after.before = j.before
	} else {
		q.last = j.before
	}
	j.before, j.after, j.queued = nil, nil, false
}
