package pipeline

import (
	"testing"

	"github.com/ardanlabs/jinja"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func TestATagTrimsOnlyTheTextBesideIt(t *testing.T) {
	for source, want := range map[string]string{
		"{% if true %}{{ 'a' }}\nb{% endif %}":                "a\nb",
		"a {{ 'b' }}{%- if true -%}{{ 'c' }} d{% endif %}":    "a bc d",
		"{% set x = 1 %}{% set y = 2 %}\n\na\n":               "\na",
		"  {% if true %}\r\n  a\r\n  {# it's #}\n{% endif %}": "  a\n",
		`{{ "}} %}" }} "q" \n`:                                `}} %} "q" \n`,
	} {
		if got := kit.Must(kit.Must(jinja.Compile(quoteText(source)))(t).Render(nil))(t); got != want {
			t.Errorf("%q gives %q, not %q", source, got, want)
		}
	}
}
