package main

func Example() {
	main()
	// Output:
	// [-1 1]
	// [-2 -1 3]
}
