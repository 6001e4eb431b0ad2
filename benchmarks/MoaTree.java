import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.MultiLabelInstance;
import com.yahoo.labs.samoa.instances.Prediction;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import moa.classifiers.multilabel.trees.ISOUPTree;
import moa.streams.MultiTargetArffFileStream;

/**
 * Runs MOA's ISOUPTree prequentially, after a warm-up. Arguments: ARFF file, label columns, rows, repeats,
 * "rt" or "mt", and a file for the scores. Each run prints its thread's CPU seconds and its wall seconds.
 */
public class MoaTree {
    public static void main(String[] arguments) throws IOException {
        var stream = new MultiTargetArffFileStream(arguments[0], arguments[1]);
        stream.prepareForUse();
        List<Instance> rows = new ArrayList<>();
        while (stream.hasMoreInstances() && rows.size() < Integer.parseInt(arguments[2])) {
            rows.add(stream.nextInstance().getData());
        }
        boolean regressionTree = arguments[4].equals("rt");
        var file = Path.of(arguments[5]);
        run(stream, rows.subList(0, Math.min(rows.size(), 1500)), regressionTree, file);
        for (int repeat = 0; repeat < Integer.parseInt(arguments[3]); repeat++) {
            System.out.println(run(stream, rows, regressionTree, file));
        }
    }

    static String run(MultiTargetArffFileStream stream, List<Instance> rows, boolean regressionTree, Path file)
            throws IOException {
        var tree = new ISOUPTree();
        tree.regressionTreeOption.setValue(regressionTree);
        tree.prepareForUse();
        tree.setModelContext(stream.getHeader());
        List<Prediction> predictions = new ArrayList<>();
        var clock = ManagementFactory.getThreadMXBean();
        long cpu = clock.getCurrentThreadCpuTime(), wall = System.nanoTime();
        for (Instance row : rows) {
            predictions.add(tree.getPredictionForInstance((MultiLabelInstance) row));
            tree.trainOnInstance((MultiLabelInstance) row);
        }
        cpu = clock.getCurrentThreadCpuTime() - cpu;
        wall = System.nanoTime() - wall;

        int labels = rows.get(0).numOutputAttributes();
        var scores = ByteBuffer.allocate(Float.BYTES * rows.size() * labels);
        for (Prediction prediction : predictions) {
            for (int label = 0; label < labels; label++) {
                scores.putFloat(prediction == null ? 0 : (float) prediction.getVote(label, 1));
            }
        }
        Files.write(file, scores.array());
        return "run " + cpu / 1e9 + " " + wall / 1e9;
    }
}
