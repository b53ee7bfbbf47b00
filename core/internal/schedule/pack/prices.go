package pack

// UnitPrices returns a price for one unit of each dimension, such that no option's
// room is worth more than it costs, and the demand is worth as much as can be.
// That worth is what the demand would cost if bins came in fractions, and the
// worth of any other demand is a lower bound on its cost. A dimension that no
// option has is free.
func UnitPrices(demand Vector, options []Option) []float64 {
	// This is the simplex method on a condensed tableau. There are few dimensions,
	// so a pivot is cheap, and zero prices are a feasible start.
	dims, width := len(demand), len(demand)+1
	cells := make([]float64, (len(options)+1)*width)
	row := func(i int) []float64 { return cells[i*width:][:width] }
	goal := row(len(options))
	for i, option := range options {
		for d, amount := range demand {
			if amount > 0 && option.Room[d] > 0 {
				row(i)[d], goal[d] = float64(option.Room[d])/float64(amount), -1
			}
		}
		row(i)[dims] = option.Price
	}
	// Each row and each column stands for a dimension's price, or for an option's slack.
	const slack, tiny, maxPivots = -1, 1e-12, 200
	inColumn, inRow := make([]int, dims), make([]int, len(options))
	for d := range inColumn {
		inColumn[d] = d
	}
	for i := range inRow {
		inRow[i] = slack
	}
	for range maxPivots {
		column, leaving := 0, -1
		for d := range dims {
			if goal[d] < goal[column] {
				column = d
			}
		}
		for i := range options {
			if r := row(i); r[column] > tiny && (leaving < 0 || r[dims]*row(leaving)[column] < row(leaving)[dims]*r[column]) {
				leaving = i
			}
		}
		if goal[column] > -tiny || leaving < 0 {
			break
		}
		pivot(cells, width, leaving, column)
		inColumn[column], inRow[leaving] = inRow[leaving], inColumn[column]
	}
	prices := make([]float64, dims)
	for i, d := range inRow {
		if d != slack {
			prices[d] = max(row(i)[dims], 0) / float64(demand[d])
		}
	}
	return prices
}

func pivot(cells []float64, width, row, column int) {
	leaving := cells[row*width:][:width]
	inverse := 1 / leaving[column]
	leaving[column] = 1
	for d := range leaving {
		leaving[d] *= inverse
	}
	for start := 0; start < len(cells); start += width {
		if start == row*width {
			continue
		}
		other := cells[start:][:width]
		factor := other[column]
		other[column] = 0
		for d := range other {
			other[d] -= factor * leaving[d]
		}
	}
}
