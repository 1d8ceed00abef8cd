package lab

// must and check are for the lab's own steps, which no scenario can go on without.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
