package sandbox

import (
	"context"
	"runtime"
	"slices"
	"sync"
)

// WithReuse returns a context whose jobs may run one after another in the same namespaces, which saves a launch for each.
// Between two jobs every process is killed and the working directory is emptied. A sandbox that cannot be verified to be in
// its initial state is discarded. Use one such context per case, so that different reporters' jobs never share a sandbox.
//
// release ends the idle sandboxes. If ctx already allows reuse, WithReuse returns it, and release does nothing.
func WithReuse(ctx context.Context) (_ context.Context, release func()) {
	if ctx.Value(poolKey{}) != nil {
		return ctx, func() {}
	}
	pool := &instancePool{capacity: 2 * runtime.GOMAXPROCS(0)}
	return context.WithValue(ctx, poolKey{}, pool), func() { pool.shrink(0) }
}

type poolKey struct{}

// instanceKey is equal for instances that give a job the same limits and the same files.
type instanceKey struct {
	sandbox *Sandbox
	mounts  string
}

// instancePool holds idle instances, least recently used first.
type instancePool struct {
	mutex    sync.Mutex
	capacity int
	idle     []idleInstance
}

type idleInstance struct {
	key instanceKey
	*instance
}

// take removes an instance with key from the pool. It returns nil if there is none.
func (p *instancePool) take(key instanceKey) *instance {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	index := slices.IndexFunc(p.idle, func(entry idleInstance) bool { return entry.key == key })
	if index < 0 {
		return nil
	}
	found := p.idle[index].instance
	p.idle = slices.Delete(p.idle, index, index+1)
	return found
}

func (p *instancePool) put(key instanceKey, idle *instance) {
	p.mutex.Lock()
	p.idle = append(p.idle, idleInstance{key, idle})
	capacity := p.capacity
	p.mutex.Unlock()
	p.shrink(capacity)
}

// shrink lowers the pool's capacity to at most capacity, and ends the instances beyond it.
func (p *instancePool) shrink(capacity int) {
	p.mutex.Lock()
	p.capacity = min(p.capacity, capacity)
	excessCount := max(len(p.idle)-p.capacity, 0)
	excess := slices.Clone(p.idle[:excessCount])
	p.idle = slices.Delete(p.idle, 0, excessCount)
	p.mutex.Unlock()

	var closing sync.WaitGroup
	for _, entry := range excess {
		closing.Go(entry.close)
	}
	closing.Wait()
}
