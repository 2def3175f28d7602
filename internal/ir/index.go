package ir

// WrapBit is set in every negative index of a plausible size, and in no positive one. Clearing it
// leaves the latter alone, and puts the former so far below any axis that CheckIndex refuses them.
// That is one instruction in the expression that loads the index, and needs nothing of a device.
const WrapBit = 1 << 62

// IndexAsWritten returns what an index that CheckIndex refused was before it lost its [WrapBit].
func IndexAsWritten(index int64) int64 {
	if index < -WrapBit && index >= -WrapBit-WrapBit/2 {
		return index | WrapBit
	}
	return index
}
