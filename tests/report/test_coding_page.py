"""The coding page in a browser. Every answer here is simulated."""

import json

import pytest

from topictorch.analysis.coding_files import read_answers
from topictorch.analysis.intrusion import CodingTasks, Task
from topictorch.analysis.judgements import judge
from topictorch.report.validation.coding import coding_page

MARKUP = "</script><script>a=1</script> <img src=a> &amp; <!--"
GROUPS = (("tax", "budget"), ("<b>army</b>", "w" * 70), ("经济", "政府"), ("حكومة", "اقتصاد"))
TASKS = CodingTasks.of(
    ["run"],
    [
        *(
            Task("run", topic, tuple((f"{letter}{topic}",) for letter in "abcdef"), topic)
            for topic in range(3)
        ),
        Task("run", 0, GROUPS, 1, "first", MARKUP),
        Task("run", 1, GROUPS, 3, "second", "أعلنت الحكومة عن سياسة جديدة."),
    ],
)


@pytest.fixture
def open_tasks(open_page, tmp_path):
    def write_and_open(tasks=TASKS, coder="simulated A", **settings):
        (tmp_path / "coding.html").write_text(coding_page(tasks), encoding="utf-8")
        page = open_page(tmp_path / "coding.html", **settings)
        sign_in(page, coder)
        return page

    return write_and_open


def sign_in(page, coder):
    page.keyboard.type(coder)
    page.keyboard.press("Enter")


def on_screen(page):
    """The task, and its options as they stand."""
    text, labels = page.text_content("#text"), page.locator("#options span").all_text_contents()
    (task,) = (t for t in TASKS.tasks if t.text == text and labels[0] in map(", ".join, t.options))
    return task, labels


def find_intruder(page):
    task, labels = on_screen(page)
    page.keyboard.press(str(1 + labels.index(", ".join(task.options[task.intruder]))))
    page.keyboard.press("Enter")


def tab_to(page, name):
    for _ in range(8):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == name:
            return page.keyboard.press("Enter")
    raise AssertionError(f"Tab never reaches {name}")


def saved(page, button, folder):
    with page.expect_download() as download:
        tab_to(page, button)
    download.value.save_as(file := folder / download.value.suggested_filename)
    return file


def test_a_coder_goes_through_by_keyboard_and_the_file_is_scored(open_tasks, tmp_path):
    page = open_tasks(coder="Zoë / 李")
    for _ in range(3):
        assert page.get_by_role("group", name="Which word does not belong?").get_by_role("radio").count() == 6
        find_intruder(page)
    tab_to(page, "Begin the texts")
    assert page.get_by_role("button", name="Back").is_disabled()  # the texts' options show the topics' words
    assert page.get_by_role("radio", name="<b>army</b>").count() == 1
    for _ in range(2):
        is_arabic = on_screen(page)[0].document == "second"
        assert page.evaluate("getComputedStyle($('#text')).direction") == ("rtl" if is_arabic else "ltr")
        find_intruder(page)
    file = saved(page, "Save my answers", tmp_path)

    assert file.name == "answers-Zoë-李.json" and file.stat().st_size < 300
    judged = judge(TASKS, read_answers([file], TASKS))
    assert judged.coders["coder", "answered", "simulated"].rows() == [("Zoë / 李", 5, True)]
    assert judged.runs["precision"].to_list() == [1, 1]
    assert page.evaluate("window.a") is None and page.locator("img").count() == 0


def test_a_coder_reloads_goes_back_skips_and_saves_unfinished(open_tasks, tmp_path):
    page = open_tasks()
    first = on_screen(page)
    find_intruder(page)
    second = on_screen(page)
    page.keyboard.press("Enter")  # skips nothing
    page.reload()
    assert on_screen(page) == second and page.text_content("#answered") == "1 of 5 answered"
    tab_to(page, "Back")
    assert on_screen(page) == first and page.input_value("#options :checked") == str(first[0].intruder)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    changed = int(page.input_value("#options :checked"))
    for button in ("Next", "Skip", "Skip"):
        tab_to(page, button)
    assert "1 of the 3 word tasks" in page.inner_text("#between")
    tab_to(page, "Answer the rest")
    assert on_screen(page) == second
    (answers,) = read_answers([saved(page, "Save my answers so far", tmp_path)], TASKS)
    assert [*answers.chosen.values()] == [changed] != [first[0].intruder]


def test_a_double_click_skips_no_task(open_tasks):
    page = open_tasks()
    page.locator("#options label").first.click()
    page.dblclick("#next")
    assert page.text_content("#place") == "Word task 2 of 3"


def test_coders_and_pages_keep_their_progress_apart(open_tasks, tmp_path):
    page = open_tasks()
    first = on_screen(page)
    find_intruder(page)
    tab_to(page, "Change coder")
    page.reload()
    sign_in(page, "simulated B")
    assert page.text_content("#answered") == "0 of 5 answered" and on_screen(page)[1] != first[1]

    (tmp_path / "other.html").write_text(
        coding_page(CodingTasks.of(["run"], TASKS.tasks[:2])), encoding="utf-8"
    )
    page.goto((tmp_path / "other.html").as_uri())
    sign_in(page, "simulated A")
    assert page.text_content("#answered") == "0 of 2 answered"

    page.evaluate("sessionStorage.clear()")  # as closing the tab does
    page.goto((tmp_path / "coding.html").as_uri())
    assert page.is_visible("#start") and "simulated A" not in page.inner_text("body")
    sign_in(page, " Simulated  a")
    assert page.text_content("#answered") == "1 of 5 answered"


def test_two_tabs_lose_none_of_each_others_answers(open_tasks):
    page = open_tasks()
    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")
    other = opened.value
    other.get_by_role("button", name="Skip").click()
    find_intruder(other)
    page.wait_for_function("() => Object.values(localStorage).join().includes('\"place\":2')")
    find_intruder(page)
    assert page.text_content("#answered") == "2 of 5 answered"


def test_without_storage_the_page_warns_and_still_saves(open_tasks, tmp_path):
    page = open_tasks()
    page.add_init_script("for (const name of ['localStorage', 'sessionStorage']) delete window[name];")
    page.reload()
    sign_in(page, "simulated A")
    find_intruder(page)
    find_intruder(page)
    assert "cannot remember" in page.get_by_role("alert").inner_text()
    assert len(json.loads(saved(page, "Save my answers so far", tmp_path).read_text())["answers"]) == 2


def test_a_small_dark_phone_shows_all_and_takes_taps(open_tasks):
    page = open_tasks(width=320, has_touch=True, is_mobile=True, color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"
    for _ in range(6):
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert all(
            each.bounding_box()["height"] >= 44
            for each in page.locator(":is(#options label, button):visible").all()
        )
        if page.is_visible("#task"):
            page.locator("#options label").last.tap()
        page.locator("button.main:visible").tap()
    assert page.is_visible("#end") and page.text_content("#answered") == "5 of 5 answered"
