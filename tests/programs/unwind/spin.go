// Spends its time in a goroutine, three calls deep.
package main

var sum int

//go:noinline
func leaf() {
	for i := 0; i < 100000; i++ {
		sum += i
	}
}

//go:noinline
func middle() {
	for i := 0; i < 5000; i++ {
		leaf()
	}
}

func main() {
	middle()
}
