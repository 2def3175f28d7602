package main

func Example() {
	main()
	// Output: float32[7 10] [0.102 0.080 0.127]
}
