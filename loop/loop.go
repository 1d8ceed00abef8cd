package loop

// Spec describes one loop.
type Spec struct {
	Name, Alias, Account string
	OffByDefault         bool
	Workers              int
	Setup                func(*Loop)
}

// Loop is a running loop.
type Loop struct{}
