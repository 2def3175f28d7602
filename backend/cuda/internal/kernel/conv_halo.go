package kernel

import "github.com/trident-compiler/trident/internal/sym"

// The accelerator takes about four cycles for each pixel of each tap, and a product with few columns
// waits for it. But the taps of a row read the same pixels, a few places apart. So a tile is loaded once
// with a halo, over rows that are as wide as the padded image, and the results at their ends are dropped.

// sharesPixels is 1 at the sizes where that pays. It changes the order of the terms, so only sizes decide.
func (p *product) sharesPixels() sym.Expr {
	const mostColumns, mostTaps, mostHalo, leastWidthInHalos = 96, 5, 8, 7
	win := p.window
	if win == nil || p.mode() == split || p.columns.Typical() > mostColumns || win.strides[alongX] > 1 {
		return sym.Zero
	}
	halo := (win.taps[alongX] - 1) * win.dilations[alongX]
	if halo == 0 || halo > mostHalo || win.taps[alongX] > mostTaps {
		return sym.Zero
	}
	return sym.Int(leastWidthInHalos*halo - 1).Less(win.out[alongX]).Min(sym.Int(96 * p.Processors).Less(p.rows.Mul(p.batch)))
}

func (p *product) withHalo() *product {
	wide, win := *p, *p.window
	wide.window, wide.across, wide.halo = &win, win.taps[alongX], (win.taps[alongX]-1)*win.dilations[alongX]
	win.taps[alongX], win.out[alongX] = 1, win.out[alongX].Add(sym.Int(wide.halo))
	lines := sym.Product(p.step.Shape[:len(p.step.Shape)-2])
	wide.rows, wide.blocks = lines.Mul(win.out[alongX]), p.blocks.Div(sym.Int(wide.across))
	return &wide
}
