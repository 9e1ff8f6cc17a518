package incident

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/jaguchi/jaguchi/internal/sim/simtable"
)

//go:embed *.tmpl
var templates embed.FS

// The size of the plots, in the SVG's units. chart.svg.tmpl places them.
const (
	plotWidth, plotHeight    = 288.0, 120.0
	firstColumn, columnPitch = 76, 320
	firstFigure, figurePitch = 134, 22
)

// ticksPerStep is how many of the model's ticks make one step of a plot.
const ticksPerStep = 4

// WriteSVG writes the charts as an image that needs no other file.
func (r *Result) WriteSVG(w io.Writer) error { return r.render(w, "chart.svg.tmpl") }

// WriteHTML writes the charts and their explanation as a page that needs no other file.
func (r *Result) WriteHTML(w io.Writer) error { return r.render(w, "page.html.tmpl") }

func (r *Result) render(w io.Writer, name string) error {
	parsed, err := template.ParseFS(templates, "*.tmpl")
	if err != nil {
		return err
	}
	return parsed.ExecuteTemplate(w, name, newChart(r))
}

// chart has a column for each policy. All share their axes, so that they compare by eye.
type chart struct {
	Summary
	Width, Height    float64
	Time, Rate, Wait axis
	CapacityY        float64
	Columns          []column
}

type column struct {
	X       int
	Policy  Policy
	Figures []figure
	Bars    []bar
	// These are paths. Refused is stacked on Written.
	Written, Refused, Wait string
}

type figure struct {
	Y            int
	Label, Value string
}

type bar struct {
	X, Y, Width, Height float64
	Ending              Ending
}

// step is what the table saw until end, since the step before. Times are in seconds.
type step struct{ end, written, refused, wait float64 }

func newChart(r *Result) chart {
	c := chart{Summary: r.Summary(), Width: plotWidth, Height: plotHeight}
	longest, fastest, slowest := 0.0, float64(r.Capacity), queueTime.Seconds()
	for _, o := range r.Outcomes {
		longest = max(longest, o.Took.Seconds())
		for _, s := range o.steps() {
			fastest = max(fastest, s.written+s.refused)
		}
	}
	c.Time = newAxis(longest, 0, plotWidth, func(s float64) string { return humanize.Ftoa(s) + " s" })
	c.Rate = newAxis(fastest, plotHeight, 0, func(rows float64) string { return strings.ReplaceAll(humanize.SI(rows, ""), " ", "") })
	c.Wait = newAxis(slowest, plotHeight, 0, func(s float64) string { return humanize.Comma(int64(math.Round(1000 * s))) })
	c.CapacityY = c.Rate.place(float64(r.Capacity))
	for i, o := range r.Outcomes {
		c.Columns = append(c.Columns, c.column(firstColumn+i*columnPitch, o))
	}
	return c
}

func (c chart) column(x int, o Outcome) column {
	steps := o.steps()
	col := column{
		X: x, Policy: o.Policy,
		Written: c.area(steps, c.Rate, func(s step) (low, high float64) { return 0, s.written }),
		Refused: c.area(steps, c.Rate, func(s step) (low, high float64) { return s.written, s.written + s.refused }),
		Wait:    c.area(steps, c.Wait, func(s step) (low, high float64) { return 0, s.wait }),
	}
	for i, value := range o.figures().Text() {
		col.Figures = append(col.Figures, figure{firstFigure + i*figurePitch, Headings()[i], value})
	}
	// Uploads are listed as they first started.
	runs := slices.SortedStableFunc(slices.Values(o.Runs), func(a, b Run) int { return cmp.Compare(a.Start, b.Start) })
	lines, pitch := map[int]int{}, plotHeight/float64(c.Uploads)
	for _, run := range runs {
		if _, ok := lines[run.Upload]; !ok {
			lines[run.Upload] = len(lines)
		}
		const thinnest, fill = 2, 0.7
		start, end := c.Time.place(run.Start.Seconds()), c.Time.place(run.End.Seconds())
		top := (float64(lines[run.Upload]) + (1-fill)/2) * pitch
		col.Bars = append(col.Bars, bar{start, tenths(top), tenths(max(end-start, thinnest)), tenths(fill * pitch), run.Ending})
	}
	return col
}

func (o Outcome) steps() (steps []step) {
	for points := range slices.Chunk(o.Table.Timeline, ticksPerStep) {
		start := points[0].At
		end := min(start+ticksPerStep*simtable.Tick, o.Took)
		if end <= start {
			break
		}
		s := step{end: end.Seconds()}
		for _, p := range points {
			s.written += p.Used * p.Capacity / float64(len(points))
			s.refused += float64(p.Refused) / (float64(len(points)) * simtable.Tick.Seconds())
			s.wait = max(s.wait, p.ReadP99.Seconds())
		}
		steps = append(steps, s)
	}
	return steps
}

// area returns a path that fills a span of the axis y for each step.
func (c chart) area(steps []step, y axis, span func(step) (low, high float64)) string {
	var path []byte
	left := 0.0
	for _, s := range steps {
		right := c.Time.place(s.end)
		if low, high := span(s); high > low {
			path = fmt.Appendf(path, "M%g %gV%gH%gV%gz", left, y.place(low), y.place(high), right, y.place(low))
		}
		left = right
	}
	return string(path)
}

// axis lays the values from 0 to top along a line.
type axis struct {
	top, from, to float64
	Marks         []mark
}

type mark struct {
	At    float64
	Label string
}

// newAxis returns an axis that reaches highest, with a few round marks.
func newAxis(highest, from, to float64, label func(float64) string) axis {
	const mostSpaces = 4
	decade := math.Pow(10, math.Floor(math.Log10(highest/mostSpaces)))
	multiples := []float64{1, 2, 5, 10, 20}
	space := decade * multiples[slices.IndexFunc(multiples, func(m float64) bool { return m*decade*mostSpaces >= highest })]
	spaces := int(math.Ceil(highest / space))
	a := axis{top: space * float64(spaces), from: from, to: to}
	for i := range spaces + 1 {
		a.Marks = append(a.Marks, mark{a.place(float64(i) * space), label(float64(i) * space)})
	}
	return a
}

func (a axis) place(value float64) float64 {
	return tenths(a.from + (a.to-a.from)*min(value/a.top, 1))
}

func tenths(x float64) float64 { return math.Round(10*x) / 10 }
