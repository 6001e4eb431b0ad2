import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.MultiLabelInstance;
import com.yahoo.labs.samoa.instances.Prediction;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import moa.classifiers.multilabel.trees.ISOUPTree;
import moa.streams.MultiTargetArffFileStream;

/**
 * Runs MOA's ISOUPTree prequentially, after a warm-up. Arguments: ARFF file, label columns, rows, repeats,
 * and "rt" or "mt". Each run prints its thread's CPU seconds, its wall seconds and micro-F1 at 0.5.
 */
public class MoaTree {
    public static void main(String[] arguments) {
        var stream = new MultiTargetArffFileStream(arguments[0], arguments[1]);
        stream.prepareForUse();
        List<Instance> rows = new ArrayList<>();
        while (stream.hasMoreInstances() && rows.size() < Integer.parseInt(arguments[2])) {
            rows.add(stream.nextInstance().getData());
        }
        boolean regressionTree = arguments[4].equals("rt");
        run(stream, rows.subList(0, Math.min(rows.size(), 1500)), regressionTree);
        for (int repeat = 0; repeat < Integer.parseInt(arguments[3]); repeat++) {
            System.out.println(run(stream, rows, regressionTree));
        }
    }

    static String run(MultiTargetArffFileStream stream, List<Instance> rows, boolean regressionTree) {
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

        double hits = 0, claims = 0;
        for (int index = 0; index < rows.size(); index++) {
            for (int label = 0; label < rows.get(index).numOutputAttributes(); label++) {
                Prediction prediction = predictions.get(index);
                int tagged = prediction != null && prediction.getVote(label, 1) >= 0.5 ? 1 : 0;
                double truth = rows.get(index).valueOutputAttribute(label);
                hits += tagged * truth;
                claims += tagged + truth;
            }
        }
        return "run " + cpu / 1e9 + " " + wall / 1e9 + " " + 2 * hits / claims;
    }
}
