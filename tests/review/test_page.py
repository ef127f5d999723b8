"""The page, in headless Chromium."""

import shutil
import zipfile

import pytest

from mjuglass import Workspace
from tests.helpers import SIZE, WIDTH, CommandRunner, requires_torch, write_image_set

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

CAPTURE_TIMEOUT_MS = 60_000
MARKUP_SOURCE_NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser, server):
    """The open page. A script error or a request to another origin fails the test."""
    page = browser.new_page()
    script_errors = []
    requested_urls = []
    page.on("pageerror", lambda error: script_errors.append(error))
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(server.url)
    yield page
    page.close()
    assert script_errors == []
    assert [url for url in requested_urls if not url.startswith((server.url, "data:"))] == []


@pytest.fixture(scope="module")
def scored_workspace(tmp_path_factory, mju_set):
    """A workspace with one run that has been scored on the test split. Do not modify it."""
    workspace = Workspace(tmp_path_factory.mktemp("scored"))
    workspace.import_paths(mju_set, size=SIZE)
    workspace.run_benchmark("unet-rgb", recipe="smoke")
    return workspace


def open_first_frame(page):
    """Click the first tile, and return the id of its frame."""
    tile = page.locator(".tile").first
    frame_id = tile.get_attribute("title")
    tile.click()
    expect(page.locator("#title")).to_have_text(frame_id)
    return frame_id


def press_key(page, key, expected_state):
    page.keyboard.press(key)
    expect(page.locator("#state")).to_have_text(expected_state)


def test_grid_shows_frame_count(page):
    expect(page.locator("#frame-count")).to_have_text("40 frames")


def test_frame_view_shows_simultaneous_frame(page):
    page.select_option("[name=camera]", "cam2")
    expect(page.locator("#frame-count")).to_have_text("20 frames")
    open_first_frame(page)
    expect(page.locator("#related-images")).to_contain_text("cam1, at the same time")


def test_frame_view_shows_depth_under_pointer(page, served_workspace):
    sample = served_workspace.load_dataset()[open_first_frame(page)]
    x, y = WIDTH - 1, 2
    image = page.locator("[data-kind=depth]")
    expect(image).to_have_js_property("naturalWidth", WIDTH)
    scale = image.bounding_box()["width"] / WIDTH
    image.hover(position={"x": (x + 0.5) * scale, "y": (y + 0.5) * scale})
    expect(page.locator("#depth-value")).to_have_text(f"({x}, {y}): {sample['depth'][y, x]} mm")


def test_arrow_key_opens_next_frame(page, served_workspace):
    open_first_frame(page)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#title")).to_have_text(served_workspace.load_dataset()[1]["id"])


def test_arrow_key_opens_previous_frame(page):
    frame_id = open_first_frame(page)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#title")).not_to_have_text(frame_id)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#title")).to_have_text(frame_id)


def test_exclude_key_removes_frame(page, served_workspace):
    frame_id = open_first_frame(page)
    press_key(page, "x", expected_state="excluded")
    assert frame_id not in set(served_workspace.load_dataset().frames["id"])


def test_undo_key_restores_frame_after_navigation(page, served_workspace):
    original_fingerprint = served_workspace.load_dataset().fingerprint
    frame_id = open_first_frame(page)
    press_key(page, "x", expected_state="excluded")
    press_key(page, "ArrowRight", expected_state="labeled")
    page.keyboard.press("u")
    expect(page.locator("#message")).to_have_text(f"Undone: {frame_id} is now labeled.")
    assert served_workspace.load_dataset().fingerprint == original_fingerprint


def test_queue_key_adds_frame_to_annotator_archive(page, served_workspace):
    frame_id = open_first_frame(page)
    press_key(page, "q", expected_state="queued")
    (archive,) = served_workspace.write_annotator_archives("annotator")
    with zipfile.ZipFile(archive.path) as file:
        assert any(name.endswith(f"{frame_id}.png") for name in file.namelist())


def test_live_view_reports_absent_capture(page):
    page.click("#show-live")
    expect(page.locator("#live-status")).to_contain_text("No capture")


def test_live_view_shows_both_cameras(page, served_workspace):
    page.click("#show-live")
    cli = CommandRunner(served_workspace.directory)
    with cli.start_process("capture", "--source", "sim", "--fps", 4, "--duration", 60) as capture:
        try:
            expect(page.locator("#cameras img")).to_have_count(4, timeout=CAPTURE_TIMEOUT_MS)
            expect(page.locator("#cameras")).to_contain_text("cam2 (SIMULATED)")
        finally:
            capture.terminate()


@requires_torch
class TestScoredRun:
    @pytest.fixture
    def served_workspace(self, scored_workspace):
        return scored_workspace

    def test_grid_filters_and_sorts_by_score(self, page, served_workspace):
        expected_count = len(served_workspace.load_dataset("test", camera="cam2"))
        page.select_option("[name=split]", "test")
        page.select_option("[name=camera]", "cam2")
        with page.expect_response("**/frames?*sort=worst*"):
            page.select_option("[name=sort]", "worst")
        expect(page.locator(".tile")).to_have_count(expected_count)
        page.wait_for_load_state("networkidle")
        badges = page.locator(".tile").get_by_text("mIoU ").all_inner_texts()
        scores = [float(text.removeprefix("mIoU ")) for text in badges]
        assert len(scores) == 6
        assert scores == sorted(scores)

    def test_frame_view_shows_errors_of_run(self, page):
        open_first_frame(page)
        figure = page.locator("#related-images figure", has_text="unet-rgb-smoke-0")
        expect(figure.locator("img")).to_have_js_property("naturalWidth", WIDTH)


@requires_torch
class TestDraft:
    @pytest.fixture
    def served_workspace(self, workspace, scored_workspace, tmp_path):
        """A copy of `scored_workspace` whose last frame has a draft."""
        shutil.copytree(scored_workspace.directory, workspace.directory)
        source = write_image_set(tmp_path / MARKUP_SOURCE_NAME, [77], kinds=["image", "depth"])
        workspace.import_paths(source)
        workspace.suggest_masks(include_test=True)
        return workspace

    @pytest.fixture(autouse=True)
    def open_draft(self, page):
        page.select_option("[name=state]", "draft")
        expect(page.locator(".tile")).to_have_count(1)
        open_first_frame(page)

    def test_frame_view_shows_markup_in_source_name_as_text(self, page):
        expect(page.locator("#metadata")).to_contain_text(MARKUP_SOURCE_NAME)

    def test_accept_key_records_model_origin(self, page, served_workspace):
        press_key(page, "a", expected_state="labeled")
        assert served_workspace.load_dataset().records[-1].mask_origin == "model-labelled, accepted"

    def test_undo_key_restores_draft(self, page, served_workspace):
        press_key(page, "a", expected_state="labeled")
        press_key(page, "u", expected_state="draft")
        assert not served_workspace.load_dataset().records[-1].is_labeled
