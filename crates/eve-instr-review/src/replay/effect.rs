//! Decides whether an edit changed the model's answer, or the answers differ by chance.

use serde::Serialize;

use super::AnswerSample;

/// The one-sided level of Fisher's exact test. An answer can become more or less common, so this is
/// half of the usual 5%.
const SIGNIFICANCE: f64 = 0.025;

/// How an edit changes the answer to one call. A report lists calls in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectOnAnswer {
    /// The model calls a different tool, passes different arguments, or switches between a tool and text.
    Action,
    /// The text differs, and the tool calls do not.
    Words,
    /// The samples differ, but no more between the prompts than chance explains.
    Chance,
    /// Every answer is the same.
    Same,
    /// There are too few answers to judge.
    Unknown,
}

impl EffectOnAnswer {
    /// The heading of the calls that have this effect.
    pub fn heading(self) -> &'static str {
        match self {
            Self::Action => "Changed actions",
            Self::Words => "Changed words",
            Self::Chance => "Answers that vary by chance",
            Self::Same => "Same answers",
            Self::Unknown => "Not answered",
        }
    }

    /// Judges `sides`, the answers to the stored and to the edited prompt. Each side needs `least` answers.
    pub(super) fn of(sides: &[Vec<&AnswerSample>; 2], least: usize) -> Self {
        let tools = |it: &AnswerSample| Vec::from_iter(it.actions.iter().map(|it| it.tool.clone()));
        if sides.iter().any(|side| side.len() < least) {
            Self::Unknown
        } else if shifts(sides, tools) || shifts(sides, |sample| &sample.actions) {
            Self::Action
        } else if shifts(sides, |sample| &sample.text) {
            Self::Words
        } else if sides.concat().windows(2).any(|pair| pair[0] != pair[1]) {
            Self::Chance
        } else {
            Self::Same
        }
    }
}

/// Whether some value of `aspect` appears in every answer on one side and never on the other, or is
/// significantly more frequent on one side.
fn shifts<'a, T: PartialEq>(
    sides: &[Vec<&'a AnswerSample>; 2],
    aspect: impl Fn(&'a AnswerSample) -> T,
) -> bool {
    let [left, right] =
        sides.each_ref().map(|side| Vec::from_iter(side.iter().map(|it| aspect(it))));
    [(&left, &right), (&right, &left)].into_iter().any(|(side, other)| {
        side.iter().any(|value| {
            let [here, there] =
                [side, other].map(|all| all.iter().filter(|it| *it == value).count());
            (here == side.len() && there == 0)
                || chance_of([here, side.len()], [there, other.len()]) <= SIGNIFICANCE
        })
    })
}

/// Fisher's one-sided p-value: the chance that the first side gets at least `hits` if both sides are alike.
fn chance_of([hits, size]: [usize; 2], [other_hits, other_size]: [usize; 2]) -> f64 {
    let choose = |n: usize, k: usize| {
        (0..k).map(|i| n.saturating_sub(i) as f64 / (i + 1) as f64).product::<f64>()
    };
    let all_hits = hits + other_hits;
    let ways =
        (hits..=all_hits).map(|here| choose(size, here) * choose(other_size, all_hits - here));
    ways.sum::<f64>() / choose(size + other_size, all_hits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::SampledToolCall;

    /// Each character is an answer: a capital calls that tool, a digit is input to tool `A`, others are text.
    fn effect(before: &str, after: &str) -> EffectOnAnswer {
        let sample = |letter: char| {
            let (tool, input) = match letter {
                'A'..='Z' => (letter.into(), 0.into()),
                '0'..='9' => ("A".into(), letter.to_string().into()),
                _ => return AnswerSample { text: letter.into(), actions: Vec::new() },
            };
            AnswerSample { text: String::new(), actions: vec![SampledToolCall { tool, input }] }
        };
        let sides = [before, after].map(|side| side.chars().map(sample).collect::<Vec<_>>());
        EffectOnAnswer::of(&sides.each_ref().map(|side| side.iter().collect()), 1)
    }

    #[test]
    fn chance_is_not_an_effect() {
        let cases = [
            ("A", "B", EffectOnAnswer::Action),
            ("1", "2", EffectOnAnswer::Action),
            ("A", "a", EffectOnAnswer::Action),
            ("a", "b", EffectOnAnswer::Words),
            ("AAAA", "AAA", EffectOnAnswer::Same),
            ("A", "", EffectOnAnswer::Unknown),
            ("AaAa", "aAa", EffectOnAnswer::Chance),
            ("Aaaa", "aaa", EffectOnAnswer::Chance),
            ("abcd", "efg", EffectOnAnswer::Chance),
            ("1234", "567", EffectOnAnswer::Chance),
            ("1234", "abc", EffectOnAnswer::Action),
            ("aaaa", "bcd", EffectOnAnswer::Words),
            ("AAAAAAAAAAa", "aaaaaaaaAA", EffectOnAnswer::Action),
        ];
        for (before, after, expected) in cases {
            assert_eq!(effect(before, after), expected, "{before} to {after}");
        }
    }

    #[test]
    fn the_chance_is_that_of_fishers_test() {
        assert!((chance_of([3, 4], [1, 4]) - 17.0 / 70.0).abs() < 1e-12);
    }
}
